"""Trains a small network on eight CPU devices, under a plan."""

import jax
import jax.numpy as jnp

import shardplan_jax

jax.config.update("jax_num_cpu_devices", 8)

Params = dict[str, jax.Array]


def loss_of(params: Params, x: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(x @ params["up"]) @ params["down"] - x) ** 2)


def step(params: Params, x: jax.Array) -> tuple[Params, jax.Array]:
    loss, grads = jax.value_and_grad(loss_of)(params, x)
    return jax.tree.map(lambda p, g: p - g, params, grads), loss


x = jax.random.normal(jax.random.key(0), (256, 256))
params = {"up": jax.random.normal(jax.random.key(1), (256, 1024)) / 16, "down": jnp.zeros((1024, 256))}

mesh = jax.make_mesh((2, 4), ("data", "model"))
options = ["--profile", "a100", "--memory-budget", "2MiB"]
planned = shardplan_jax.parallelize(step, params, x, mesh=mesh, donate_argnums=0, options=options)
print(planned.in_shardings[0]["up"].spec)
params, x = planned.place(params, x)
for _ in range(10):
    params, loss = planned(params, x)
    print(loss)
