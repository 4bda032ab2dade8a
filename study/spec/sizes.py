"""A config's parameters and memory, without building its model. A test holds the two together."""

from study.spec.settings import LOCATION_SLOTS, Settings


def parameter_count(settings: Settings) -> int:
    """Those of the user's own modules are not known, and left out."""
    embeddings = 1 if settings.share_embeddings else 2
    tables = settings.vocab_size * (embeddings * settings.embedding_width + 1)
    return tables + _in_layers(settings)


def multiplications(settings: Settings) -> int:
    """Roughly those for one token. An embedding costs none, unless it is the output layer too."""
    tied = settings.vocab_size * settings.embedding_width * settings.tie_embeddings
    return tied + _in_layers(settings)


def training_bytes(settings: Settings) -> int:
    """The weights, their gradients and the optimizer's state. A batch's activations come on top."""
    copies = {"sgd": 2, "muon": 3}.get(settings.optimizer, 4) + (settings.schedule == "resumable")
    return 4 * copies * parameter_count(settings)


def _in_layers(settings: Settings) -> int:
    return (_rnn if settings.architecture == "rnn" else _transformer)(settings)


def _score(name: str | None, size: int) -> int:
    counts = {"cosine": 1, "general": size**2, "concat": 2 * size**2 + size}
    return size * LOCATION_SLOTS if name == "location" else counts.get(name or "", 0)


def _attention(settings: Settings, size: int) -> int:
    return _score(settings.score, size) + (size**2 + size) * (settings.attention == "local_p")


def _rnn(settings: Settings) -> int:
    size, embedding = settings.hidden_size, settings.embedding_width

    def stack(first_inputs: int, width: int) -> int:
        inputs = first_inputs + (settings.layers - 1) * size
        gates = 4 if settings.cell == "lstm" else 3
        return gates * width * (inputs + settings.layers * (1 + width))

    widths = (size - size // 2, size // 2) if settings.encoder == "bidirectional" else (size,)
    count = sum(stack(embedding, width) for width in widths)
    count += _score(settings.self_attention, size) + _attention(settings, size)
    count += stack(embedding + size * bool(settings.input_feeding or settings.maxout_size), size)
    output = settings.maxout_size or size
    if settings.decoder == "bahdanau":
        count += widths[-1] * settings.layers * size + (2 * size + embedding + 1) * 2 * output
    elif settings.score:
        count += 2 * size**2
    if settings.layer_norm:
        count += 2 * output + 2 * size * bool(settings.score)
    if not settings.tie_embeddings:
        return count + output * settings.vocab_size
    return count + output * embedding * (output != embedding)


def _transformer(settings: Settings) -> int:
    size, inner = settings.hidden_size, settings.feedforward_size or 0
    attending = 4 * size**2 + 3 * size
    layer = attending + 2 * size * inner + inner + 3 * size
    over_source = attending + _attention(settings, size // (settings.heads or 1))
    count = settings.layers * layer + (settings.decoder_layers or 0) * (layer + over_source)
    return count + 4 * size + size * settings.vocab_size * (not settings.tie_embeddings)
