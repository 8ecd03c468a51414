"""Each collective through mpi4py, on buffers and on pickled objects, checked."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD.Dup()
rank, ranks = comm.rank, range(comm.size)

comm.Barrier()
total = array("d", [rank, 0.5])
comm.Allreduce(MPI.IN_PLACE, total)
assert list(total) == [sum(ranks), comm.size / 2]
most = array("q", [-1])
comm.Reduce(array("q", [rank]), most, MPI.MAX, root=1)
assert most[0] == (ranks[-1] if rank == 1 else -1)
comm.Reduce_scatter_block(array("q", ranks), most)
assert most[0] == rank * comm.size

# Each of these sends the sizes first, and then the bytes by the v form.
assert comm.bcast({"from": rank}, root=1) == {"from": 1}
assert comm.gather("x" * rank) == (["x" * other for other in ranks] if rank == 0 else None)
assert comm.scatter(["y" * other for other in ranks]) == "y" * rank
assert comm.allgather([rank] * rank) == [[other] * other for other in ranks]
assert comm.alltoall([(rank, "z" * other) for other in ranks]) == [(other, "z" * rank) for other in ranks]
comm.Free()
if rank == 0:
    print(MPI.get_vendor()[0], MPI.VERSION)
