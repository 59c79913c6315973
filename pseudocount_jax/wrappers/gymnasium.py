"""A bonus around a Gymnasium environment."""

from typing import Any

from pseudocount_jax._common import checks
from pseudocount_jax.bonus import Bonus
from pseudocount_jax.bonus.wrapping import check_bonus_type
from pseudocount_jax.errors import InputError


def gymnasium(envs: Any, bonus: Bonus, *, seed: int = 0) -> Any:
    """A Gymnasium wrapper that adds `bonus` to the rewards, for agents not written in JAX.

    It takes and returns NumPy arrays. The environments share one bonus, which outlasts `reset`. Its
    state is the wrapper's `bonus_state`: copy it to keep it, as each step uses it up.

    In every auto-reset mode, it scores an episode's final observation, and a step that only resets
    earns and teaches nothing. `info` gains `extrinsic_reward` and `bonus`. Put
    `RecordEpisodeStatistics` inside this wrapper, so that its returns are free of the bonus.

    Args:
        envs: a `gymnasium.vector.VectorEnv`, or a single `gymnasium.Env`, as Stable-Baselines3
            takes. Each single one that you wrap has a bonus of its own.
        bonus: any bonus that takes its observations, or its transitions. They may hold text, if
            `pc.bonus.select` picks another part.
        seed: of the bonus's own randomness.
    """
    gym = checks.import_extra("gymnasium", "gymnasium>=1.2", "pc.wrappers.gymnasium")
    # These need Gymnasium to be defined.
    from pseudocount_jax.wrappers.single_env import SingleBonusWrapper
    from pseudocount_jax.wrappers.vector_env import BonusWrapper

    check_bonus_type(bonus)
    if not isinstance(envs, gym.Env | gym.vector.VectorEnv):
        raise InputError(
            f"envs must be a Gymnasium environment, not {envs!r}. Make one with gymnasium.make or"
            " gymnasium.make_vec. For Stable-Baselines3, wrap each before its VecEnv takes them."
        )
    wrapper = SingleBonusWrapper if isinstance(envs, gym.Env) else BonusWrapper
    return wrapper(envs, bonus, checks.check_size("seed", seed, minimum=0))
