# The plans that all threads share: a bounded hash table, under the shared lock.

cdef enum:
    BUCKET_BITS = 14
    MAX_CACHED_PLANS = 16384
    MAX_CACHED_BYTES = 32 << 20

cdef Plan* buckets[1 << BUCKET_BITS]
cdef Py_ssize_t cached_count = 0
cdef Py_ssize_t cached_bytes = 0
cdef uint64_t eviction_state = 0


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    return (x ^ x >> 29) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t hash_of(const Problem* problem) noexcept nogil:
    """Its top bits are the well mixed ones."""
    cdef uint64_t mixed
    cdef const Py_ssize_t* stride
    cdef int i
    memcpy(&mixed, problem, sizeof(mixed))
    for i in range(problem.rank):
        stride = &problem.axes[i].stride[0]
        mixed = scramble(mixed) + (
            <uint64_t>problem.axes[i].extent + 0x10001ULL * <uint64_t>stride[0]
            + 0x100000DULL * <uint64_t>stride[1] + 0x10000000FULL * <uint64_t>stride[2]
        )
    return scramble(mixed)


cdef inline bint is_plan_for(const Plan* plan, const Problem* problem) noexcept nogil:
    cdef size_t size = problem_bytes(problem)
    return plan.key_bytes == size and memcmp(plan.key, problem, size) == 0


cdef inline void keep_plan(Plan* plan) noexcept nogil:
    shared_add(&plan.references, 1)


cdef inline void drop_plan(Plan* plan) noexcept nogil:
    if plan != NULL and shared_add(&plan.references, -1) == 0:
        free_plan(plan)


cdef void empty_bucket(Plan** bucket) noexcept nogil:
    """A job that is running one of the plans keeps it alive."""
    global cached_count, cached_bytes
    cdef Plan* plan
    while bucket[0] != NULL:
        plan = bucket[0]
        bucket[0] = plan.next
        cached_count -= 1
        cached_bytes -= plan.size
        drop_plan(plan)


cdef void change_machine(const Machine* machine) noexcept nogil:
    """Take new settings, and forget the plans that were made for the old ones."""
    global settings
    cdef Py_ssize_t i
    lock_shared()
    cdef Py_ssize_t version = settings.version
    settings = machine[0]
    settings.version = version + 1
    for i in range(1 << BUCKET_BITS):
        empty_bucket(&buckets[i])
    unlock_shared()


cdef void remember_plan(Plan** bucket, Plan* plan) noexcept nogil:
    """Evict at random. Dropping the oldest would make a loop over too many shapes always miss."""
    global cached_count, cached_bytes, eviction_state
    while cached_count and (
        cached_count == MAX_CACHED_PLANS or cached_bytes + plan.size > MAX_CACHED_BYTES
    ):
        eviction_state += 1
        empty_bucket(&buckets[scramble(scramble(eviction_state)) >> (64 - BUCKET_BITS)])
    keep_plan(plan)
    plan.next, bucket[0] = bucket[0], plan
    cached_count += 1
    cached_bytes += plan.size


cdef Plan* look_up_plan(Plan* chain, const Problem* problem) noexcept nogil:
    while chain != NULL and not is_plan_for(chain, problem):
        chain = chain.next
    return chain


cdef Status find_plan(const Problem* problem, Plan** found, Fault* fault) noexcept nogil:
    """A new reference to the problem's plan. It is made, outside the lock, if it is not cached."""
    cdef Plan** bucket = &buckets[hash_of(problem) >> (64 - BUCKET_BITS)]
    lock_shared()
    cdef Machine machine = settings
    found[0] = look_up_plan(bucket[0], problem)
    if found[0] != NULL:
        keep_plan(found[0])
    unlock_shared()
    if found[0] != NULL:
        return SUCCESS
    if problem.factors & ALONE:
        machine.threads = 1
    cdef Status status = make_plan(&machine, problem, found, fault)
    if status == SUCCESS:
        if is_worth_tuning(&machine, found[0]):
            add_rivals(&machine, problem, found[0])
        lock_shared()
        if settings.version == machine.version and look_up_plan(bucket[0], problem) == NULL:
            remember_plan(bucket, found[0])
        unlock_shared()
    return status
