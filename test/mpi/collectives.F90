! Each collective once or twice, checked, through the interface that HEADER, MODULE or F08 names.
program collectives
#if defined(F08)
    use mpi_f08
#define COMM type(MPI_Comm)
#define DATATYPE type(MPI_Datatype)
#define ERROR
#else
#if defined(MODULE)
    use mpi
#endif
#define COMM integer
#define DATATYPE integer
#define ERROR , error
#endif
    implicit none
#if defined(HEADER)
    include 'mpif.h'
#endif
    COMM :: comm
    DATATYPE :: absolute
    DATATYPE, allocatable :: types(:)
    integer :: error, provided, rank, ranks, i, one(1)
    integer, volatile :: far(2)
    integer, allocatable :: many(:), other(:), ones(:), numbers(:), backwards(:)
    integer(MPI_ADDRESS_KIND) :: address(1)
    logical :: flags(2)
    complex(kind(1d0)) :: turn(1)

#if defined(MODULE)
    call MPI_Init(error)
#else
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided ERROR)
#endif
    call MPI_Comm_dup(MPI_COMM_WORLD, comm ERROR)
    call MPI_Comm_rank(comm, rank ERROR)
    call MPI_Comm_size(comm, ranks ERROR)
    numbers = [(i, i = 0, ranks - 1)]
    backwards = ranks - 1 - numbers
    ones = [(1, i = 1, ranks)]
    many = -ones
    other = -ones

    error = -1
    call MPI_Barrier(comm, error)
    call expect(error == MPI_SUCCESS, 'barrier')

    far = [rank, 7 * rank]
    call MPI_Get_address(far, address(1) ERROR)
    call MPI_Type_create_hindexed(1, [2], address, MPI_INTEGER, absolute ERROR)
    call MPI_Type_commit(absolute ERROR)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, comm ERROR)
    call expect(all(far == [1, 7]), 'bcast from MPI_BOTTOM')

    flags = [.true., rank == 0]
    call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, comm ERROR)
    call expect(flags(1) .and. .not. flags(2), 'allreduce in place')
    turn = 0
    call MPI_Reduce([cmplx(1, rank, kind(1d0))], turn, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, 1, comm ERROR)
    call expect(rank /= 1 .or. turn(1) == cmplx(ranks, sum(numbers)), 'reduce')
    call MPI_Reduce_scatter_block(numbers + rank, one, 1, MPI_INTEGER, MPI_MAX, comm ERROR)
    call expect(one(1) == rank + ranks - 1, 'reduce_scatter_block')
    call MPI_Reduce_scatter(numbers, one, ones, MPI_INTEGER, MPI_SUM, comm ERROR)
    call expect(one(1) == rank * ranks, 'reduce_scatter')

    call MPI_Gather([rank], 1, MPI_INTEGER, many, 1, MPI_INTEGER, 1, comm ERROR)
    call expect(rank /= 1 .or. all(many == numbers), 'gather')
    call MPI_Gatherv([rank], 1, MPI_INTEGER, many, ones, backwards, MPI_INTEGER, 1, comm ERROR)
    call expect(rank /= 1 .or. all(many == backwards), 'gatherv')
    call MPI_Scatter(numbers * rank, 1, MPI_INTEGER, one, 1, MPI_INTEGER, 1, comm ERROR)
    call expect(one(1) == rank, 'scatter')
    call MPI_Scatterv(numbers * rank, ones, backwards, MPI_INTEGER, one, 1, MPI_INTEGER, 1, comm ERROR)
    call expect(one(1) == ranks - 1 - rank, 'scatterv')

    many = rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, many, 1, MPI_INTEGER, comm ERROR)
    call expect(all(many == numbers), 'allgather in place')
    call MPI_Allgatherv([rank], 1, MPI_INTEGER, many, ones, backwards, MPI_INTEGER, comm ERROR)
    call expect(all(many == backwards), 'allgatherv')

    other = 10 * rank + numbers
    call MPI_Alltoall(other, 1, MPI_INTEGER, many, 1, MPI_INTEGER, comm ERROR)
    call expect(all(many == 10 * numbers + rank), 'alltoall')
    call MPI_Alltoallv(other, ones, numbers, MPI_INTEGER, many, ones, backwards, MPI_INTEGER, comm ERROR)
    call expect(all(many == 10 * backwards + rank), 'alltoallv')
    types = [(MPI_INTEGER, i = 1, ranks)]
    call MPI_Alltoallw(other, ones, 4 * backwards, types, many, ones, 4 * numbers, types, comm ERROR)
    call expect(all(many == 10 * numbers + ranks - 1 - rank), 'alltoallw')

    call MPI_Comm_free(comm ERROR)
    call expect(comm == MPI_COMM_NULL, 'comm_free')
    call MPI_Finalize(error)

contains

    subroutine expect(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what

        if (.not. condition) error stop what
    end subroutine
end program
