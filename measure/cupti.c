#include "measure/cupti.h"

Cupti cupti;

bool cupti_load(Error *err) {
    static bool loaded;
    loaded = loaded || DYNLIB_LOAD("libcupti.so.13", CUPTI_FUNCTIONS, &cupti, err);
    return loaded;
}

bool cupti_check(CUptiResult result, const char *call, Error *err) {
    if (result == CUPTI_SUCCESS) return true;
    const char *cause = "unknown error";
    cupti.cuptiGetResultString(result, &cause);
    return error_set(err, ERR_CUDA, "%s: %s", call, cause);
}
