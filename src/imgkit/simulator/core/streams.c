/* All work is done when its call returns, so a stream has little to keep but whether a graph is being captured. */
#include "../simulator.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    bool is_active;
} Capture;

/* An event is one too, and has the capture of the stream on which it was last recorded. */
struct Stream {
    int priority;
    Capture *capture;
};

/* The last that this thread began. */
static _Thread_local Capture *begun;

/* The default streams are small numbers. */
static Stream *own(Stream *stream) {
    static _Thread_local Stream by_default;
    return (uintptr_t)stream < 16 ? &by_default : stream;
}

static Capture *capture_of(Stream *stream) {
    Capture *capture = own(stream)->capture;
    return capture && capture->is_active ? capture : NULL;
}

int create_stream(Stream **stream) { return create_stream_with_priority(stream, 0, 0); }

int create_stream_with_priority(Stream **stream, unsigned flags, int priority) {
    *stream = calloc(1, sizeof **stream);
    (*stream)->priority = priority;
    return OK;
}

int stream_priority(Stream *stream, int *priority) {
    *priority = own(stream)->priority;
    return OK;
}

int stream_id(Stream *stream, uint64_t *id) {
    *id = (uintptr_t)own(stream);
    return OK;
}

int second_zero(void *handle, int *value) { return give_zero(value); }

int priority_range(int *least, int *greatest) {
    GIVE(least, 0);
    GIVE(greatest, -5);
    return OK;
}

int record_event(Stream *event, Stream *stream) {
    own(event)->capture = capture_of(stream);
    return OK;
}

/* That is how other streams join a capture. */
int wait_for_event(Stream *stream, Stream *event) {
    if (capture_of(event)) own(stream)->capture = capture_of(event);
    return OK;
}

/* An autotuner repeats a kernel until some time has passed, so a long time keeps it short. */
int elapsed_time(float *milliseconds) {
    *milliseconds = 100;
    return OK;
}

int begin_capture(Stream *stream) {
    Capture *capture = begun = own(stream)->capture = malloc(sizeof *capture);
    capture->is_active = true;
    return OK;
}

int end_capture(Stream *stream, void **graph) {
    enum { NOT_CAPTURING = 401 };
    Capture *capture = capture_of(stream);
    if (!capture) return NOT_CAPTURING;
    record("reached", "captured graphs");
    capture->is_active = false;
    GIVE(graph, capture);
    return OK;
}

static int wait_during(Capture *capture) {
    bool is_captured = capture && capture->is_active;
    return is_captured ? misused("waited for the GPU while it captured a graph", NOT_WHILE_CAPTURING) : synchronize();
}

int wait_for_stream(Stream *stream) { return wait_during(own(stream)->capture); }

int wait_for_device(void) { return wait_during(begun); }

int is_capturing(Stream *stream, int *status) { return capture_id(stream, status, NULL); }

int capture_id(Stream *stream, int *status, uint64_t *id) { return capture_info(stream, status, id, NULL, NULL, NULL); }

int capture_info(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, size_t *count) {
    Capture *capture = capture_of(stream);
    GIVE(status, capture != NULL);
    GIVE(id, (uintptr_t)capture);
    GIVE(graph, capture);
    GIVE(nodes, NULL);
    GIVE(count, 0);
    return OK;
}

int capture_edges(Stream *stream, int *status, uint64_t *id, void **graph, void **nodes, void **edges, size_t *count) {
    GIVE(edges, NULL);
    return capture_info(stream, status, id, graph, nodes, count);
}

/* torch asks only whether the graph is empty. */
int graph_nodes(void *graph, void **nodes, size_t *count) {
    *count = 1;
    return nodes ? unanswered("the nodes of a graph", NOT_SUPPORTED) : OK;
}

int call_host(Stream *stream, void (*function)(void *), void *data) {
    if (!capture_of(stream)) function(data);
    return OK;
}

int call_back(Stream *stream, void (*function)(Stream *, int, void *), void *data) {
    function(stream, OK, data);
    return OK;
}
