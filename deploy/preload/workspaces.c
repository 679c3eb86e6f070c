/* Freeing device memory would synchronise, so an outgrown workspace is kept. Sizes are powers of two, which
 * bounds that waste by the size in use. A capture's workspace serves another once its graph is gone. */
#include "deploy/preload/workspaces.h"

#include "deploy/context.h"
#include "engine/cuda/launch.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MIN_BYTES = 2 << 20, MAX_TOTAL_BYTES = 1 << 30 };

typedef struct {
    unsigned long long id; /* of the capture, or else of the stream */
    uintptr_t branch;      /* which of a capture's streams, since they run side by side; 0 outside capture */
} Owner;

struct Workspace {
    Workspace *next;
    Owner owner;
    atomic_bool vacant;
    CUdeviceptr pointer;
    size_t bytes;
};

/* `graph` is NULL outside capture. */
static bool find_owner(CUstream stream, Owner *owner, CUgraph *graph, Error *err) {
    static _Thread_local char this_thread;
    CUstreamCaptureStatus status;
    cuuint64_t capture = 0;
    *graph = NULL;
    if (!DRIVER_CALL(err, cuStreamGetCaptureInfo, stream, &status, &capture, graph, NULL, NULL, NULL))
        return false;
    if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED)
        return error_set(err, ERR_CUDA, "the stream's capture had already failed");
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE) {
        *owner =
            (Owner){capture, stream == CU_STREAM_PER_THREAD ? (uintptr_t)&this_thread : (uintptr_t)stream};
        return true;
    }
    *graph = NULL;
    owner->branch = 0;
    return DRIVER_CALL(err, cuStreamGetId, stream, &owner->id);
}

static bool initialise(Workspaces *all, const Workspace *workspace, Error *err) {
    return (all->own_stream || DRIVER_CALL(err, cuStreamCreate, &all->own_stream, CU_STREAM_NON_BLOCKING)) &&
           workspace_init(workspace->pointer, (int64_t)workspace->bytes, all->own_stream, err) &&
           DRIVER_CALL(err, cuStreamSynchronize, all->own_stream);
}

static Workspace *add_vacant(Workspaces *all, size_t needed, Error *err) {
    size_t bytes = MIN_BYTES;
    while (bytes < needed)
        bytes *= 2;
    if (all->total_bytes + bytes > MAX_TOTAL_BYTES)
        return error_format(err, ERR_SYSTEM, "workspaces have reached their limit of 1 GiB"), NULL;
    Workspace *workspace = malloc(sizeof *workspace);
    if (!workspace) return error_format(err, ERR_SYSTEM, "out of memory"), NULL;
    *workspace = (Workspace){.next = all->list, .vacant = true, .bytes = bytes};
    if (DRIVER_CALL(err, cuMemAlloc, &workspace->pointer, bytes) && initialise(all, workspace, err)) {
        all->total_bytes += bytes;
        return all->list = workspace;
    }
    if (workspace->pointer) driver.cuMemFree(workspace->pointer);
    free(workspace);
    return NULL;
}

static void vacate(void *workspace) {
    ((Workspace *)workspace)->vacant = true;
}

/* CUDA calls `vacate` when the graph, and all that was made from it, has finished and been destroyed. */
static bool lend_to_graph(Workspace *workspace, CUgraph graph, Error *err) {
    CUuserObject loan;
    if (!DRIVER_CALL(err, cuUserObjectCreate, &loan, workspace, vacate, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC))
        return false;
    if (DRIVER_CALL(err, cuGraphRetainUserObject, graph, loan, 1, CU_GRAPH_USER_OBJECT_MOVE)) return true;
    driver.cuUserObjectRelease(loan, 1);
    return false;
}

static Workspace *claim(Workspaces *all, Workspace *vacant, size_t bytes, CUgraph graph, Error *err) {
    Workspace *workspace = vacant ? vacant : add_vacant(all, bytes, err);
    if (!workspace) return NULL;
    workspace->vacant = false;
    workspace->owner = (Owner){~0ULL, ~(uintptr_t)0}; /* nobody's, should the loan fail */
    return !graph || lend_to_graph(workspace, graph, err) ? workspace : NULL;
}

bool workspaces_get(Workspaces *all, CUstream stream, size_t bytes, CUdeviceptr *pointer, Error *err) {
    Owner owner;
    CUgraph graph;
    if (!find_owner(stream, &owner, &graph, err)) return false;
    Workspace *found = NULL, *vacant = NULL;
    for (Workspace *each = all->list; each && !found; each = each->next) {
        if (each->bytes < bytes) continue;
        if (each->vacant)
            vacant = each;
        else if (each->owner.id == owner.id && each->owner.branch == owner.branch)
            found = each;
    }
    if (!found) {
        CUstreamCaptureMode mode = capture_relax();
        found = claim(all, vacant, bytes, graph, err);
        capture_restore(mode);
        if (!found) return false;
        found->owner = owner;
    }
    *pointer = found->pointer;
    return true;
}
