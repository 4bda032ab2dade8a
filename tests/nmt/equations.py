"""The papers' equations for one sentence, in NumPy, sharing only weights with the product."""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


class Equations:
    def __init__(self, model, source):
        self.w = {name: value.numpy() for name, value in model.state_dict().items()}
        self.c = model.settings
        self.scale = np.sqrt(self.c.embedding_width) / 3
        self.centres = []
        self.encode(source)

    def cell(self, name, x, state):
        w, u = self.w[f"{name}.rnn.weight_ih_l0"], self.w[f"{name}.rnn.weight_hh_l0"]
        h, c = state or (np.zeros(u.shape[1]), np.zeros(u.shape[1]))
        from_x, from_h = w[:, :-1] @ x + w[:, -1], u @ h
        if self.c.cell == "lstm":
            i, f, g, o = np.split(from_x + from_h, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            return sigmoid(o) * np.tanh(c), c
        (rx, zx, nx), (rh, zh, nh) = np.split(from_x, 3), np.split(from_h, 3)
        z = sigmoid(zx + zh)
        return (1 - z) * np.tanh(nx + sigmoid(rx + rh) * nh) + z * h, c

    def encode(self, source):
        forwards = list(range(len(source)))
        orders = {"rightward": forwards, "leftward": forwards[::-1]}
        orders.pop({"forward": "leftward", "reversed": "rightward"}.get(self.c.encoder), None)
        side = "target" if self.c.share_embeddings else "source"
        inputs, self.last = self.w[f"{side}_embedding.weight"][source] * self.scale, []
        for layer in range(self.c.layers):
            outputs, finals = [], []
            for direction, order in orders.items():
                state, at = None, {}
                for s in order:
                    state = self.cell(f"encoder.layers.{direction}{layer}", inputs[s], state)
                    at[s] = state[0]
                outputs.append([at[s] for s in forwards])
                finals.append(state)
            inputs = np.concatenate(outputs, axis=1)
            self.last.append([np.concatenate(parts) for parts in zip(*finals, strict=True)])
        if (name := self.c.self_attention) != "none":
            scores = [self.scores("encoder.self_attention", name, h, inputs) for h in inputs]
            inputs = inputs + np.array([softmax(row) @ inputs for row in scores])
        self.states = inputs
        if self.c.layer_norm and self.c.attention != "none":
            self.states = self.norm("encoder_norm", inputs) / 3
        halves = np.split(inputs, [len(outputs[0][0])], axis=1)
        ends = [half[order[-1]] for half, order in zip(halves, orders.values(), strict=False)]
        self.last[-1][0], self.backward_first = np.concatenate(ends), ends[-1]

    def scores(self, owner, name, h, states):
        def w(part):
            return self.w[f"{owner}.score.{part}"]

        formulas = {
            "dot": lambda s, x: h @ x,
            "scaled_dot": lambda s, x: h @ x / np.sqrt(len(h)),
            "cosine": lambda s, x: w("beta") * (h @ x) / np.linalg.norm(h) / np.linalg.norm(x),
            "general": lambda s, x: h @ w("w.weight") @ x,
            "concat": lambda s, x: (
                w("v.weight")[0] @ np.tanh(w("w.weight") @ h + w("u.weight") @ x)
            ),
            "location": lambda s, x: (w("w.weight") @ h)[min(s, 127)],
        }
        return np.array([formulas[name](s, x) for s, x in enumerate(states)])

    def attend(self, h, t, owner="attention", keys=None, values=None):
        keys, values = (self.states, self.states) if keys is None else (keys, values)
        scores, size = self.scores(owner, self.c.score, h, keys), len(keys)
        if self.c.attention in ("global", "hard"):
            a = softmax(scores)
            return a, values[a.argmax()] if self.c.attention == "hard" else a @ values
        p, d = min(t, size - 1), self.c.window
        if self.c.attention == "local_p":
            v, w = self.w[f"{owner}.v_p.weight"][0], self.w[f"{owner}.w_p.weight"]
            p = size * sigmoid(v @ np.tanh(w @ h))
        middle = min(int(p), size - 1)  # a sigmoid can round to 1
        self.centres.append(middle)
        window = [s for s in range(size) if abs(s - middle) <= d]
        a = np.zeros(size)
        a[window] = softmax(scores[window])
        if self.c.attention == "local_p":
            a *= np.exp(-((np.arange(size) - p) ** 2) / (2 * (d / 2) ** 2))
        return a, a @ values

    def recur(self, x, layers):
        new = []
        for number, state in enumerate(layers):
            new.append(self.cell(f"decoder.stack.{number}", x, state))
            x = new[-1][0]
        return new

    def norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def predict(self, out):
        out = self.norm("norm", out) if self.c.layer_norm else out
        if "projection.weight" in self.w:
            out = self.w["projection.weight"] @ out
        weight = self.w["target_embedding.weight" if self.c.tie_embeddings else "w_s.weight"]
        return softmax(weight @ out + self.w["output_bias"])

    def step(self, t, token, layers, feed, context=None):
        y, a = self.w["target_embedding.weight"][token] * self.scale, None
        attends = self.c.attention != "none"
        if self.c.decoder == "luong":
            layers = self.recur(np.concatenate([y, feed]) if self.c.input_feeding else y, layers)
            out = layers[-1][0]
            if attends:
                a, c = self.attend(out, t) if context is None else (None, context)
                out = np.tanh(self.w["decoder.w_c.weight"] @ np.concatenate([c, out]))
            return self.predict(out), a, layers, out
        c = self.last[-1][0] if context is None else context
        if attends and context is None:
            a, c = self.attend(layers[-1][0], t)
        layers = self.recur(np.concatenate([y, c]), layers)
        joined = np.concatenate([layers[-1][0], y, c])
        pieces = self.w["decoder.maxout.weight"] @ joined + self.w["decoder.maxout.bias"]
        return self.predict(np.maximum(*np.split(pieces, 2))), a, layers, feed

    def run(self, previous):
        """For each step: probabilities, weights, and probabilities given each state alone."""
        layers, feed = self.last, np.zeros(self.c.hidden_size)
        if self.c.decoder == "bahdanau":
            firsts = np.tanh(self.w["decoder.w_s.weight"] @ self.backward_first)
            layers = [(s, 0 * s) for s in np.split(firsts, self.c.layers)]
        for t, token in enumerate(previous):
            alone = np.array([self.step(t, token, layers, feed, h)[0] for h in self.states])
            probabilities, a, layers, feed = self.step(t, token, layers, feed)
            yield probabilities, a, alone


class TransformerEquations(Equations):
    def linear(self, name, x):
        return x @ self.w[f"{name}.weight"].T + self.w.get(f"{name}.bias", 0)

    def heads(self, x):
        return np.split(x, self.c.heads, axis=-1)

    def embed(self, side, token, t):
        size = self.c.hidden_size
        waves = [(np.sin, np.cos)[i % 2](t / 10000 ** (i // 2 * 2 / size)) for i in range(size)]
        return self.w[f"{side}_embedding.weight"][token] * np.sqrt(size) + 3 * np.array(waves)

    def self_attend(self, name, x, seen):
        query, _, _ = np.split(self.linear(f"{name}.w_qkv", self.norm(f"{name}.norm", x)), 3)
        _, *parts = np.split(self.linear(f"{name}.w_qkv", self.norm(f"{name}.norm", seen)), 3, -1)
        heads = zip(*map(self.heads, (query, *parts)), strict=True)
        contexts = [softmax(k @ q / np.sqrt(len(q))) @ v for q, k, v in heads]
        return x + self.linear(f"{name}.w_o", np.concatenate(contexts))

    def feed_forward(self, name, x):
        inner = self.linear(f"{name}.w", self.norm(f"{name}.norm", x))
        return x + self.linear(f"{name}.w_o", np.maximum(0, inner))

    def encode(self, source):
        side = "target" if self.c.share_embeddings else "source"
        x = np.array([self.embed(side, token, s) for s, token in enumerate(source)])
        for name in (f"encoder.{number}" for number in range(self.c.layers)):
            rows = []
            for s in range(len(x)):
                seen = {"forward": x[: s + 1], "reversed": x[s:]}.get(self.c.encoder, x)
                rows.append(self.self_attend(f"{name}.self_attention", x[s], seen))
            x = self.feed_forward(f"{name}.feed_forward", np.array(rows))
        self.states = self.norm("encoder_norm", x)

    def step(self, t, token, earlier, position=None):
        x, inputs, by_layer = self.embed("target", token, t), [], []
        for number, before in enumerate(earlier):
            inputs.append([*before, x])
            x = self.self_attend(f"decoder.{number}.self_attention", x, np.array(inputs[-1]))
            name = f"decoder.{number}.source_attention"
            query = self.linear(f"{name}.w_q", self.norm(f"{name}.norm", x))
            keys, values = np.split(self.linear(f"{name}.w_kv", self.states), 2, -1)
            heads = zip(*map(self.heads, (query, keys, values)), strict=True)
            attended = [self.attend(q, t, f"{name}.attention", k, v) for q, k, v in heads]
            weights, contexts = zip(*attended, strict=True)
            by_layer.append(np.mean(weights, 0))
            context = np.concatenate(contexts) if position is None else values[position]
            x = x + self.linear(f"{name}.w_o", context)
            x = self.feed_forward(f"decoder.{number}.feed_forward", x)
        middle = by_layer[int(np.ceil(len(by_layer) / 2)) - 1]
        return self.predict(self.norm("decoder_norm", x)), middle, inputs

    def run(self, previous):
        earlier = [[]] * self.c.decoder_layers
        for t, token in enumerate(previous):
            alone = np.array([self.step(t, token, earlier, s)[0] for s in range(len(self.states))])
            probabilities, a, earlier = self.step(t, token, earlier)
            yield probabilities, a, alone


def equations_of(model, source):
    is_rnn = model.settings.architecture == "rnn"
    return (Equations if is_rnn else TransformerEquations)(model, source)
