/* One lock guards a list of jobs for each state, oldest first. Finished jobs stay, so that asking again costs
 * nothing even without a disk cache, until their cubins outgrow KEPT_BYTES. */
#include "engine/cuda/pool.h"

#include "base/clock.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>
#include <xxhash.h>

enum { KEPT_BYTES = 256 << 20, BUCKETS = 1 << 12, MAX_THREADS = 32, NICENESS = 10 };
/* Without slack, each compile hands its heap back to the system and the next faults it in again. */
enum { HEAP_SLACK_BYTES = 64 << 20 };

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_DONE, JOB_STATES } JobState;

typedef struct Job {
    TAILQ_ENTRY(Job) in_state;
    LIST_ENTRY(Job) in_bucket;
    JobState state;
    double rank;
    KernelSpec spec;
    Cubin cubin; /* without an image if it failed */
    Error error;
} Job;

typedef LIST_HEAD(, Job) Bucket;

struct CompilePool {
    pthread_mutex_t lock;
    pthread_cond_t queued, settled; /* a job has been queued; one has finished or been dropped */
    TAILQ_HEAD(, Job) jobs[JOB_STATES];
    Bucket buckets[BUCKETS];
    size_t kept_bytes;
    bool stopping;
    int thread_count;
    pthread_t threads[MAX_THREADS];
};

static Bucket *bucket_of(CompilePool *pool, const KernelSpec *spec) {
    return &pool->buckets[XXH3_64bits(spec, sizeof *spec) % BUCKETS];
}

static Job *job_find(CompilePool *pool, const KernelSpec *spec) {
    Job *job = LIST_FIRST(bucket_of(pool, spec));
    while (job && memcmp(&job->spec, spec, sizeof *spec) != 0)
        job = LIST_NEXT(job, in_bucket);
    return job;
}

static Job *job_request(CompilePool *pool, const KernelSpec *spec, double rank, Error *err) {
    Job *job = job_find(pool, spec);
    if (job) {
        job->rank = fmin(job->rank, rank);
    } else if ((job = malloc(sizeof *job))) {
        *job = (Job){.state = JOB_QUEUED, .rank = rank, .spec = *spec};
        TAILQ_INSERT_TAIL(&pool->jobs[JOB_QUEUED], job, in_state);
        LIST_INSERT_HEAD(bucket_of(pool, spec), job, in_bucket);
        pthread_cond_signal(&pool->queued);
    } else {
        error_format(err, ERR_SYSTEM, "out of memory for the compile queue");
    }
    return job;
}

static void job_move(CompilePool *pool, Job *job, JobState state) {
    TAILQ_REMOVE(&pool->jobs[job->state], job, in_state);
    TAILQ_INSERT_TAIL(&pool->jobs[state], job, in_state);
    job->state = state;
}

/* Drops the oldest jobs in a state while the finished ones hold `bytes` or more; 0 drops them all. */
static void jobs_drop(CompilePool *pool, JobState state, size_t bytes) {
    for (Job *job = TAILQ_FIRST(&pool->jobs[state]), *next; job && pool->kept_bytes >= bytes; job = next) {
        next = TAILQ_NEXT(job, in_state);
        if (state == JOB_DONE) pool->kept_bytes -= sizeof *job + job->cubin.size;
        TAILQ_REMOVE(&pool->jobs[state], job, in_state);
        LIST_REMOVE(job, in_bucket);
        cubin_free(&job->cubin);
        free(job);
    }
}

/* NULL once the pool is stopping. */
static Job *job_claim(CompilePool *pool) {
    while (!pool->stopping && TAILQ_EMPTY(&pool->jobs[JOB_QUEUED]))
        pthread_cond_wait(&pool->queued, &pool->lock);
    if (pool->stopping) return NULL;
    Job *best = TAILQ_FIRST(&pool->jobs[JOB_QUEUED]);
    for (Job *job = best; job; job = TAILQ_NEXT(job, in_state))
        if (job->rank < best->rank) best = job;
    job_move(pool, best, JOB_RUNNING);
    return best;
}

static void *work(void *argument) {
    CompilePool *pool = argument;
    id_t self = (id_t)gettid(); /* on Linux each thread has its own niceness */
    setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + NICENESS);
    pthread_mutex_lock(&pool->lock);
    for (Job *job; (job = job_claim(pool));) {
        pthread_mutex_unlock(&pool->lock);
        cubin_for_spec(&job->spec, &job->cubin, &job->error);
        pthread_mutex_lock(&pool->lock);
        jobs_drop(pool, JOB_DONE, KEPT_BYTES);
        job_move(pool, job, JOB_DONE);
        pool->kept_bytes += sizeof *job + job->cubin.size;
        pthread_cond_broadcast(&pool->settled);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static int usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : MAX_THREADS;
}

CompilePool *pool_create(int threads, Error *err) {
    CompilePool *pool = malloc(sizeof *pool);
    if (!pool) {
        error_format(err, ERR_SYSTEM, "out of memory for the compile pool");
        return NULL;
    }
    *pool = (CompilePool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .queued = PTHREAD_COND_INITIALIZER,
                          .settled = PTHREAD_COND_INITIALIZER};
    for (int state = 0; state < JOB_STATES; state++)
        TAILQ_INIT(&pool->jobs[state]);
    mallopt(M_TOP_PAD, HEAP_SLACK_BYTES);
    if (threads <= 0) threads = usable_cores();
    for (; pool->thread_count < threads && pool->thread_count < MAX_THREADS; pool->thread_count++) {
        int failure = pthread_create(&pool->threads[pool->thread_count], NULL, work, pool);
        if (!failure) continue;
        error_format(err, ERR_SYSTEM, "cannot start a compile thread: %s", strerror(failure));
        pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void pool_destroy(CompilePool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->queued);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    jobs_drop(pool, JOB_QUEUED, 0);
    jobs_drop(pool, JOB_DONE, 0);
    free(pool);
}

int pool_threads(const CompilePool *pool) {
    return pool->thread_count;
}

bool pool_submit(CompilePool *pool, const KernelSpec *spec, double rank, Error *err) {
    pthread_mutex_lock(&pool->lock);
    bool ok = job_request(pool, spec, rank, err) != NULL;
    pthread_mutex_unlock(&pool->lock);
    return ok;
}

/* Sets `*pending` if one of the specs is yet to finish. */
static int first_done(CompilePool *pool, const KernelSpec *specs, int count, bool *pending) {
    *pending = false;
    for (int i = 0; i < count; i++) {
        const Job *job = job_find(pool, &specs[i]);
        if (job && job->state == JOB_DONE) return i;
        if (job) *pending = true;
    }
    return -1;
}

int pool_wait_any(CompilePool *pool, const KernelSpec *specs, int count, double timeout_s) {
    double end_s = clock_seconds() + fmin(timeout_s, 1e9);
    struct timespec end = {(time_t)end_s, (long)((end_s - floor(end_s)) * 1e9)};
    bool pending;
    int index;
    pthread_mutex_lock(&pool->lock);
    do
        index = first_done(pool, specs, count, &pending);
    while (index < 0 && pending && timeout_s > 0 &&
           pthread_cond_clockwait(&pool->settled, &pool->lock, CLOCK_MONOTONIC, &end) == 0);
    pthread_mutex_unlock(&pool->lock);
    return index;
}

static bool job_result(const Job *job, Cubin *cubin, Error *err) {
    if (!job->cubin.image) return error_set(err, job->error.kind, "%s", job->error.text);
    if (!cubin) return true;
    void *image = malloc(job->cubin.size);
    if (!image) return error_set(err, ERR_SYSTEM, "out of memory for a cubin");
    *cubin = job->cubin;
    cubin->image = memcpy(image, job->cubin.image, job->cubin.size);
    return true;
}

bool pool_get(CompilePool *pool, const KernelSpec *spec, Cubin *cubin, Error *err) {
    if (cubin) *cubin = (Cubin){0};
    pthread_mutex_lock(&pool->lock);
    const Job *job; /* requested anew after each wait, since another thread may have cancelled it */
    while ((job = job_request(pool, spec, -INFINITY, err)) && job->state != JOB_DONE)
        pthread_cond_wait(&pool->settled, &pool->lock);
    bool ok = job && job_result(job, cubin, err);
    pthread_mutex_unlock(&pool->lock);
    return ok;
}

void pool_cancel(CompilePool *pool) {
    pthread_mutex_lock(&pool->lock);
    jobs_drop(pool, JOB_QUEUED, 0);
    pthread_cond_broadcast(&pool->settled);
    pthread_mutex_unlock(&pool->lock);
}
