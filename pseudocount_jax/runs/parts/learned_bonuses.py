"""The bonuses over an embedding that a run can name. They share their settings."""

from collections.abc import Callable
from typing import Any

from pseudocount_jax import bonus
from pseudocount_jax._legacy import is_legacy
from pseudocount_jax._settings import choice, count, number, optional, switch
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.learned.encoders import CONVOLUTIONS
from pseudocount_jax.bonus.learned.training import BATCH_SIZE, LEARNING_RATE
from pseudocount_jax.bonus.visits import MEMORY_SIZE
from pseudocount_jax.envs import Environment
from pseudocount_jax.envs.pictures import planes_picture
from pseudocount_jax.runs.parts.options import Option
from pseudocount_jax.runs.parts.part import Part, Presets

BETA = Option(number(), "β, the scale of the bonus (depends on the bonus)")
MEMORY = Option(
    optional(count(2, 10**8)), "the steps that a bonus remembers (an episode, or its default)", None
)
_ENCODER = {
    "bonus_network": Option(
        optional(choice(CONVOLUTIONS)),
        f"the bonus's encoder: one of {', '.join(CONVOLUTIONS)} (as suits the observations)",
        None,
    ),
    "bonus_features": Option(optional(count(1, 4096)), "the size of its embedding", None),
}
_TRAINING = {
    "bonus_learning_rate": Option(number(above=True), "the bonus's step size", LEARNING_RATE),
    "bonus_batch": Option(
        count(1, 10**5), "transitions for each of its gradient steps", BATCH_SIZE
    ),
}
_NORMALISE = {
    "bonus_normalise": Option(switch, "divide the bonus by the deviation of its returns", True)
}
_REMEMBERING = {"bonus_memory": MEMORY}
_NATURE_SHAPE = 84, 84


def whole_episode(env: Environment) -> int:
    """With its first observation and a spare slot, so that it never counts as full."""
    return min(env.max_episode_steps + 2, 8 * MEMORY_SIZE)


def _encoder(env: Environment, network: str | None, size: int | None, layout: str) -> bonus.Encoder:
    shape: dict[str, Any] = {"shape": _NATURE_SHAPE} if network == "nature" else {}
    # A large DeepSea is no picture, and averaging would merge its cells.
    is_vector = is_legacy() or env.picture is planes_picture
    chosen = layout if env.has_frames else "vector" if is_vector else None
    return bonus.Encoder(size=size, network=network, layout=chosen, **shape)


def _part(
    build: Callable[..., Bonus],
    options: dict[str, Option],
    beta: float,
    presets: Presets,
    *,
    reads_actions: bool = False,
    memory: Callable[[Environment], int] | None = None,
) -> Part:
    def make(env: Environment, *, beta: float, **settings: Any) -> Bonus:
        # Only a stack of frames shows motion, without which no action could be told.
        layout = "channels_last" if reads_actions else "stack_last"
        encoder = _encoder(env, settings["bonus_network"], settings["bonus_features"], layout)
        given = {
            "learning_rate": settings.get("bonus_learning_rate"),
            "batch_size": settings.get("bonus_batch"),
            "memory_size": settings.get("bonus_memory") or (memory and memory(env)),
        }
        if reads_actions:
            given |= {"num_actions": env.num_actions, "action_size": env.action_size}
        given = {name: value for name, value in given.items() if value is not None}
        if settings.get("bonus_normalise"):
            return bonus.normalised(build(encoder=encoder, **given), beta)
        return build(beta, encoder=encoder, **given)

    options = {"beta": BETA._replace(default=beta), **_ENCODER, **options}
    return Part(title=f"--bonus {build.__name__}", make=make, options=options, presets=(presets,))


def _unscaled(build: Callable[..., Bonus], options: dict[str, Option], **more: Any) -> Part:
    """Its size depends on the embedding's, so it is normalised, and one β suits all such."""
    return _part(build, options | _NORMALISE, 0.5, {"cells|craftax": {"beta": 0.03}}, **more)


LEARNED = {
    "icm": _unscaled(bonus.icm, _TRAINING, reads_actions=True),
    "disagreement": _unscaled(bonus.disagreement, _TRAINING, reads_actions=True),
    "ride": _unscaled(
        bonus.ride, _TRAINING | _REMEMBERING, reads_actions=True, memory=whole_episode
    ),
    "noveld": _unscaled(bonus.noveld, _TRAINING | _REMEMBERING, memory=whole_episode),
    "re3": _unscaled(bonus.re3, _REMEMBERING),
    "e3b": _part(
        bonus.e3b, _TRAINING, 0.02, {"cells|craftax": {"beta": 0.002}}, reads_actions=True
    ),
    "ngu": _part(
        bonus.ngu,
        _TRAINING | _REMEMBERING,
        0.001,
        {"cells|craftax": {"beta": 0.0001}},
        reads_actions=True,
        memory=lambda env: max(10, min(whole_episode(env), MEMORY_SIZE)),
    ),
    "coin_flip": _part(
        bonus.coin_flip, _TRAINING | _REMEMBERING, 0.1, {"cells|craftax": {"beta": 0.005}}
    ),
}
