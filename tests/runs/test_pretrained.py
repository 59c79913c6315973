import jax
import numpy as np
import pytest

import pseudocount_jax as pc
from pseudocount_jax.runs.evaluation import shipped

pytest.importorskip("envpool")


@pytest.fixture(scope="module")
def trained():
    return pc.runs.pretrained(watch_frames=3200)


def test_it_scores_at_least_a_third_of_its_training_curve(trained, tmp_path):
    table = pc.report.reference_curves()
    own = table.query("game == 'MontezumaRevenge' and method == 'PPO with CTS'")
    own = own[(own["seed"] == trained.seed) & (own["frame"] <= trained.frame)]
    played = pc.runs.evaluate(
        trained, episodes=8, gif=tmp_path / "a.gif", gif_steps=30, progress=False
    )
    # Episodes score from 400 to 6,600, so eight give only a rough mean. A random policy scores 0.
    assert played.scores.mean() > max(400, own["score"].iloc[-1] / 3)
    np.testing.assert_allclose(played.bonus, 0.05 / np.sqrt(played.pseudo_count + 0.01), rtol=1e-4)
    # A model that had watched nothing would give 0.
    assert played.pseudo_count.max() > 0.01


def test_the_file_is_small_and_is_what_saving_writes(trained, tmp_path):
    assert shipped.NETWORK.stat().st_size < 5e6
    shipped.save_network(tmp_path / "again.npz", trained)
    with np.load(shipped.NETWORK) as old, np.load(tmp_path / "again.npz") as new:
        names = set(old) - {"about"}
        assert len(names) == len(jax.tree.leaves(trained.params))
        for name in names:
            np.testing.assert_array_equal(new[name], old[name])


def test_a_negative_number_of_frames_is_refused():
    with pytest.raises(pc.InputError, match="watch_frames"):
        pc.runs.pretrained(watch_frames=-1)
