"""Shares pi.py's integral among MPI ranks: mpirun -n 8 python3 pi_mpi.py"""

from mpi4py import MPI
from pi import part_of_pi

world = MPI.COMM_WORLD
pi = world.reduce(part_of_pi(world.rank, world.size))
if world.rank == 0:
    print(pi)
