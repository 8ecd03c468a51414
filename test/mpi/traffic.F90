! Each call that TRIB_MPI_MATRIX counts, through the interface that HEADER, MODULE or F08 names. As in traffic.c,
! the receivers print the true matrix.
program traffic
#if defined(F08)
    use mpi_f08
#define HANDLE(kind) type(kind)
#define ERROR
#else
#if defined(MODULE)
    use mpi
#endif
#define HANDLE(kind) integer
#define ERROR , error
#endif
    implicit none
#if defined(HEADER)
    include 'mpif.h'
#endif
#if defined(F08)
    type(MPI_Status) :: status
#else
    integer :: status(MPI_STATUS_SIZE)
#endif
    HANDLE(MPI_Comm) :: comm, line
    HANDLE(MPI_Request) :: receive, sends(1)
    HANDLE(MPI_Datatype) :: types(2)
    integer :: error, own, rank, ranks, next, i, counted
    integer :: arrived(0:15) = 0, space(4096), twos(16) = 2, places(16) = [(4 * i, i = 0, 15)]
    integer, volatile :: out(64), in(64) = -1
    integer(MPI_ADDRESS_KIND) :: offsets(2) = [0, 16]

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, own ERROR)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -own, comm ERROR)
    call MPI_Comm_rank(comm, rank ERROR)
    call MPI_Comm_size(comm, ranks ERROR)
    call MPI_Buffer_attach(space, 4 * size(space) ERROR)
    next = mod(rank + 1, ranks)
    out = own
    types = MPI_INTEGER

#define SEND(name, count) call await(); call name(out, count, MPI_INTEGER, next, 0, comm ERROR); call take()
#define LATER(name, count) call await(); call name(out, count, MPI_INTEGER, next, 0, comm, sends(1) ERROR)
    SEND(MPI_Send, 1)
    SEND(MPI_Bsend, 2)
    SEND(MPI_Ssend, 3)
    SEND(MPI_Rsend, 4)
    LATER(MPI_Isend, 5); call finish()
    LATER(MPI_Ibsend, 6); call finish()
    LATER(MPI_Issend, 7); call finish()
    LATER(MPI_Irsend, 8); call finish()
    LATER(MPI_Send_init, 9); call start_twice()
    LATER(MPI_Bsend_init, 10); call start_twice()
    LATER(MPI_Ssend_init, 11); call start_twice()
    LATER(MPI_Rsend_init, 12); call start_twice()

    call MPI_Sendrecv(out, 13, MPI_INTEGER, next, 1, in, 64, MPI_INTEGER, MPI_ANY_SOURCE, 1, comm, status ERROR)
    call MPI_Get_count(status, MPI_INTEGER, counted ERROR)
    if (counted /= 13) error stop 'the status of sendrecv'
    call tally()
    in(1:14) = own
    call MPI_Sendrecv_replace(in, 14, MPI_INTEGER, next, 2, MPI_ANY_SOURCE, 2, comm, MPI_STATUS_IGNORE ERROR)
    call tally()

#define BLOCKS out, 3, MPI_INTEGER, in, 3, MPI_INTEGER
#define GATHERED out, 2, MPI_INTEGER, in, twos, places, MPI_INTEGER
#define VARIED out, twos, places, MPI_INTEGER, in, twos, places, MPI_INTEGER
    call MPI_Alltoall(BLOCKS, comm ERROR); call tally()
    call MPI_Ialltoall(BLOCKS, comm, receive ERROR); call take()
    call MPI_Ialltoallv(VARIED, comm, receive ERROR); call take()
    call MPI_Cart_create(comm, 1, [ranks], [.false.], .false., line ERROR)
    call MPI_Neighbor_allgather(BLOCKS, line ERROR); call tally()
    call MPI_Neighbor_allgatherv(GATHERED, line ERROR); call tally()
    call MPI_Neighbor_alltoall(BLOCKS, line ERROR); call tally()
    call MPI_Neighbor_alltoallv(VARIED, line ERROR); call tally()
    call MPI_Ineighbor_allgather(BLOCKS, line, receive ERROR); call take()
    call MPI_Ineighbor_allgatherv(GATHERED, line, receive ERROR); call take()
    call MPI_Ineighbor_alltoall(BLOCKS, line, receive ERROR); call take()
    call MPI_Ineighbor_alltoallv(VARIED, line, receive ERROR); call take()
#if !(defined(F08) && defined(mpich))
    ! MPICH 4.0's own mpi_f08 takes this call only on a distributed graph.
    call MPI_Neighbor_alltoallw(out, twos, offsets, types, in, twos, offsets, types, line ERROR); call tally()
#endif

    do i = 0, ranks - 1
        print '(i0, 1x, i0, 1x, i0)', i, own, arrived(i)
    end do
    call MPI_Finalize(error)

contains

    subroutine await()
        call MPI_Irecv(in, 64, MPI_INTEGER, MPI_ANY_SOURCE, 0, comm, receive ERROR)
        call MPI_Barrier(comm ERROR)
    end subroutine

    subroutine tally()
        do i = 0, ranks - 1
            arrived(i) = arrived(i) + 4 * count(in == i)
        end do
        in = -1
    end subroutine

    subroutine take()
        call MPI_Wait(receive, MPI_STATUS_IGNORE ERROR)
        call tally()
    end subroutine

    subroutine finish()
        call MPI_Wait(sends(1), MPI_STATUS_IGNORE ERROR)
        call take()
    end subroutine

    subroutine start_twice()
        call MPI_Start(sends(1) ERROR)
        call finish()
        call await()
        call MPI_Startall(1, sends ERROR)
        call finish()
        call MPI_Request_free(sends(1) ERROR)
        if (sends(1) /= MPI_REQUEST_NULL) error stop 'request_free'
    end subroutine
end program
