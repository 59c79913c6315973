import contextlib

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from pseudocount_jax._xla.convolutions import Convolution, Weights, convolved, planes_last
from pseudocount_jax._xla.flax_convolutions import fast_convolutions
from pseudocount_jax._xla.layers import convolve, native_convolution
from pseudocount_jax.agents.networks import ActorCritic, Torso

KEY = jax.random.key(0)


@pytest.mark.parametrize(("size", "stride"), [(8, 4), (4, 2), (3, 1)])
@pytest.mark.parametrize("way", [convolve, native_convolution])
def test_each_platforms_convolution_is_the_sum_over_a_window(size, stride, way):
    images = np.random.default_rng(0).normal(size=(2, 19, 22, 3))
    kernel = np.random.default_rng(1).normal(size=(size, size, 3, 5))
    windows = np.lib.stride_tricks.sliding_window_view(images, (size, size), axis=(1, 2))
    expected = np.einsum("bhwcij,ijcp->bhwp", windows[:, ::stride, ::stride], kernel)
    with jax.default_matmul_precision("highest"):
        got = way(jnp.array(images), jnp.array(kernel.reshape(-1, 5)), size, stride)
    np.testing.assert_allclose(got, expected, atol=1e-4)


def test_the_stack_matches_float64_and_the_cpus_gradient_is_the_plain_one():
    random = np.random.default_rng(0)
    layers = (Convolution(5, 4, 2, layer_norm=True), Convolution(3, 3, 1))
    draw = lambda *shape: random.normal(size=shape).astype(np.float32)  # noqa: E731
    weights = [Weights(draw(32, 5), draw(5), draw(5), draw(5)), Weights(draw(45, 3), draw(3))]
    images, pull = random.integers(256, size=(37, 13, 10, 2), dtype=np.uint8), draw(37, 3, 2, 3)

    x = images / 255
    for (_, size, stride, has_norm), own in zip(layers, weights, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), axis=(1, 2))
        kernel = own.kernel.reshape(size, size, x.shape[-1], -1)
        x = np.einsum("bhwcij,ijcp->bhwp", windows[:, ::stride, ::stride], kernel) + own.bias
        if has_norm:
            x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
            x = x * own.norm_scale + own.norm_bias
        x = np.maximum(x, 0)

    def with_gradient(way):
        output, pull_back = jax.vjp(lambda weights: way(layers, weights, images), weights)
        return output, pull_back(pull)

    with jax.default_matmul_precision("highest"):
        got, plain = (jax.jit(with_gradient, static_argnums=0)(f) for f in (convolved, planes_last))
        forward_only = jax.jit(convolved, static_argnums=0)(layers, weights, images)  # in pieces
    np.testing.assert_allclose([got[0], plain[0], forward_only], [x] * 3, rtol=1e-4, atol=1e-4)
    chex.assert_trees_all_close(got[1], plain[1], rtol=1e-3, atol=1e-3)


def test_standardised_bytes_have_the_gradient_of_the_same_floats():
    network = ActorCritic("medium", 3, standardises=True)
    frames = jax.random.bits(KEY, (5, 14, 14, 2), jnp.uint8)
    scales = {"mean": jnp.full((14, 14, 2), 100.0), "variance": jnp.full((14, 14, 2), 3000.0)}
    params = network.init(KEY, frames) | {"scales": scales}
    gradient = jax.jit(jax.grad(lambda params, seen: network.apply(params, seen)[1].sum()))
    fast, plain = (gradient(params, seen) for seen in (frames, jnp.float32(frames)))
    chex.assert_trees_all_close(fast, plain, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("platform", ["cpu", "cuda", "tpu"])
def test_only_accelerators_get_xlas_own_convolution(platform):
    network, frames = Torso("small"), jnp.zeros((1, 42, 42, 4), jnp.uint8)
    gradient = jax.jit(jax.grad(lambda params: network.apply(params, frames).sum()))
    traced = gradient.trace(jax.eval_shape(network.init, KEY, frames))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert ("stablehlo.convolution" in text) == (platform != "cpu")


@pytest.mark.parametrize(("network", "size"), [("nature", 1_684_128), ("a3c", 676_144)])
def test_published_networks_have_their_published_size(network, size):
    params = jax.eval_shape(Torso(network).init, KEY, jnp.zeros((1, 84, 84, 4), jnp.uint8))
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == size


def test_vmapped_initialisation_is_orthogonal_and_differs_by_seed():
    init = jax.vmap(ActorCritic("small", 18).init, (0, None))
    params = jax.jit(init)(jax.random.split(KEY, 3), jnp.zeros((1, 42, 42, 4), jnp.uint8))
    kernels = np.asarray(params["params"]["Torso_0"]["Dense_2"]["kernel"])
    np.testing.assert_allclose(kernels[2].T @ kernels[2], 2 * np.eye(128), atol=1e-4)
    assert not np.allclose(kernels[0], kernels[1])


@pytest.mark.parametrize(
    ("size", "options", "is_redirected"),
    [
        ((3, 3), {}, True),
        ((3, 2), {"strides": 2}, True),
        ((4, 5), {"strides": 3, "padding": "VALID"}, True),
        ((1, 1), {"strides": 2, "padding": "CIRCULAR"}, True),
        ((2, 2), {"strides": 2, "padding": ((0, 3), (1, 0))}, True),
        ((3, 3), {"strides": (1, 2)}, False),
        ((3, 3), {"kernel_dilation": 2}, False),
        ((3, 3), {"feature_group_count": 2}, False),
    ],
)
def test_a_users_convolution_is_a_product_with_the_same_values(size, options, is_redirected):
    layer = nn.Conv(4, size, **options)
    images = np.random.default_rng(0).random((2, 9, 8, 2), np.float32)
    params = layer.init(jax.random.key(0), images)

    def outputs(context):
        with context():
            lowered = jax.jit(lambda: layer.apply(params, images)).lower()
        return lowered.compile()(), "stablehlo.convolution" in lowered.as_text()

    (fast, convolves), (usual, _) = outputs(fast_convolutions), outputs(contextlib.nullcontext)
    np.testing.assert_allclose(fast, usual, atol=1e-5)
    assert convolves != is_redirected
    assert layer.conv_general_dilated is None
