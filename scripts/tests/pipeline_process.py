"""One of two processes that train a pipeline together, on loopback: RANK COORDINATOR-PORT PORT PORT OPTION..."""

import sys

import jax
import numpy as np
import pipeline_models as models
from jax.sharding import Mesh

from shardplan_jax import parallelize

rank, coordinator, *ports = map(int, sys.argv[1:5])
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
# No collective leaves a process, and Gloo would listen on the host's own address.
jax.config.update("jax_cpu_collectives_implementation", None)
jax.config.update("jax_cross_host_transfer_socket_address", f"127.0.0.1:{ports[rank]}")
jax.config.update("jax_cross_host_transport_addresses", "127.0.0.1:0")
address = f"127.0.0.1:{coordinator}"
jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate")

step, state = models.training(*models.gpt2(2))
batches = models.token_batches()
wanted_losses, wanted = models.run(jax.jit(step), state, batches)
mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("stage", "data"))
options = ["--pipeline-axis=stage", "--accumulate=2", *sys.argv[5:]]
losses, state = models.run(
    parallelize(step, state, batches[0], mesh=mesh, options=options, donate_argnums=0), state, batches
)

np.testing.assert_allclose(losses, wanted_losses, rtol=2e-5)
shards = [(s, w) for a, w in zip(*map(jax.tree.leaves, (state, wanted)), strict=True) for s in a.addressable_shards]
for shard, whole in shards:
    np.testing.assert_allclose(shard.data, np.asarray(whole)[shard.index], rtol=2e-5, atol=2e-6)
assert len(shards) > 40
print("same as on one device")
