"""The version of each method that shapes a trial's results, apart from its settings.

Raise one when its method gives other results. A change that amounts to another seed needs none.
"""

from study.spec.settings import Settings

Versions = dict[str, int]
VERSIONS: Versions = {"training": 1, "stopping": 2, "evaluation": 1, "alignment": 2}
VERSIONS |= {"initialization": 2, "hard attention": 2, "unknown words": 2, "attention layer": 2}
VERSIONS |= {"fine-tuning": 2}


def versions_used(versions: Versions, settings: Settings, has_links: bool) -> Versions:
    is_used = {
        "stopping": settings.schedule == "resumable",  # with its validations and its average
        "initialization": settings.starts_with_large_states,  # which is all that has changed
        "hard attention": settings.attention == "hard",
        "fine-tuning": settings.has_parent,
        "unknown words": bool(settings.replace_unknown),
        "attention layer": (settings.decoder_layers or 1) > 1,  # the Transformer's, that is read
        "alignment": has_links and settings.attention != "none",
    }
    return {method: version for method, version in versions.items() if is_used.get(method, True)}
