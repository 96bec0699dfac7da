#include "core/api/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* The text is on the heap, because a library that is loaded late gets little thread-local room. */
static _Thread_local const char *last_error = "";
static pthread_key_t text_key;
static bool has_key;

static void create_key(void) {
    has_key = pthread_key_create(&text_key, free) == 0;
}

enum lsched_status error_note(enum lsched_status status) {
    if (status != LSCHED_OK) last_error = lsched_strerror(status);
    return status;
}

enum lsched_status error_explain(enum lsched_status status, const char *format, ...) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = has_key ? vasprintf(&text, format, arguments) : -1;
    va_end(arguments);
    if (length < 0) return error_note(status);

    char *older = pthread_getspecific(text_key);
    if (pthread_setspecific(text_key, text) != 0) {
        free(text);
        return error_note(status);
    }
    free(older);
    last_error = text;
    return status;
}

const char *lsched_last_error(void) {
    return last_error;
}
