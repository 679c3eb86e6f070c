/* Makes the cuBLAS calls that its arguments describe (see cublas_calls.c). With --private it loads cuBLAS as
 * PyTorch does, out of the reach of RTLD_NEXT. */
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    int is_private = argc > 1 && strcmp(argv[1], "--private") == 0;
    char path[4096];
    snprintf(path, sizeof path, "%s/libcublas_calls.so", dirname(argv[0]));
    void *module = dlopen(path, RTLD_LAZY | (is_private ? RTLD_LOCAL : RTLD_GLOBAL));
    if (!module) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    void (*make_calls)(char **) = dlsym(module, "make_calls");
    make_calls(argv + 1 + is_private);
    return 0;
}
