/* A bundle's files. */
#include "deploy/bundle.h"

#include "base/files.h"
#include "engine/generate.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { MAX_FILE_BYTES = 64 << 20, HEX_DIGITS = 16 };
static const char TUNED_NAME[] = "tuned.json";

static BundlePath path_in(const char *folder, const char *name) {
    BundlePath path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

BundlePath bundle_tuned_path(const char *folder) {
    return path_in(folder, TUNED_NAME);
}

static BundlePath list_path(const char *folder) {
    return path_in(folder, "kernels.json");
}

static BundlePath cubin_path(const char *folder, uint64_t key) {
    char name[HEX_DIGITS + sizeof ".cubin"];
    snprintf(name, sizeof name, "%016" PRIx64 ".cubin", key);
    return path_in(folder, name);
}

uint64_t bundle_key(const KernelSpec *spec) {
    return XXH3_64bits_withSeed(spec, sizeof *spec,
                                XXH3_64bits(generator_version, strlen(generator_version)));
}

static int compare_keys(const void *a, const void *b) {
    uint64_t left = ((const BundledKernel *)a)->key, right = ((const BundledKernel *)b)->key;
    return (left > right) - (left < right);
}

static const char *read_text(const cJSON *object, const char *field, Error *err) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, field));
    if (!text) error_format(err, ERR_INPUT, "%s must be a string", field);
    return text;
}

static bool read_hex(const cJSON *object, const char *field, uint64_t *value, Error *err) {
    const char *text = read_text(object, field, err);
    if (!text) return false;
    char *end;
    *value = strtoull(text, &end, 16);
    return (end == text + HEX_DIGITS && !*end) ||
           error_set(err, ERR_INPUT, "%s must be %d hexadecimal digits", field, HEX_DIGITS);
}

static bool read_kernel(const cJSON *object, BundledKernel *kernel, Error *err) {
    const char *config = read_text(object, "config", err);
    return config && config_parse(config, &kernel->config, err) &&
           read_hex(object, "key", &kernel->key, err) && read_hex(object, "checksum", &kernel->checksum, err);
}

static bool read_list(const cJSON *root, Bundle *bundle, Error *err) {
    if (!root) return error_set(err, ERR_INPUT, "it is not valid JSON");
    const char *generator = read_text(root, "generator", err);
    if (!generator) return false;
    snprintf(bundle->generator, sizeof bundle->generator, "%s", generator);
    if (strcmp(generator, generator_version) != 0) return true;

    const cJSON *list = cJSON_GetObjectItemCaseSensitive(root, "kernels");
    if (!cJSON_IsArray(list)) return error_set(err, ERR_INPUT, "kernels must be an array");
    bundle->kernels = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof *bundle->kernels);
    if (!bundle->kernels) return error_set(err, ERR_SYSTEM, "out of memory");
    for (const cJSON *item = list->child; item; item = item->next)
        if (!read_kernel(item, &bundle->kernels[bundle->count++], err))
            return error_context(err, "kernel %d", bundle->count);
    qsort(bundle->kernels, (size_t)bundle->count, sizeof *bundle->kernels, compare_keys);
    return true;
}

bool bundle_locate(const char *path, char folder[PATH_MAX]) {
    struct stat status;
    if (!realpath(path, folder) || stat(folder, &status) != 0) return false;
    if (S_ISDIR(status.st_mode)) return true;
    char *name = strrchr(folder, '/');
    *name++ = '\0';
    return strcmp(name, TUNED_NAME) == 0 && stat(list_path(folder).text, &status) == 0;
}

bool bundle_open(const char *folder, Bundle *bundle, Error *err) {
    *bundle = (Bundle){0};
    BundlePath path = list_path(folder);
    size_t size;
    char *text = file_read(path.text, MAX_FILE_BYTES, &size, err);
    if (!text) return false;
    cJSON *root = cJSON_ParseWithLength(text, size);
    snprintf(bundle->folder, sizeof bundle->folder, "%s", folder);
    bool ok = read_list(root, bundle, err);
    cJSON_Delete(root);
    free(text);
    if (ok) return true;
    bundle_destroy(bundle);
    if (err->kind == ERR_USAGE) err->kind = ERR_INPUT;
    return error_context(err, "%s", path.text);
}

void bundle_destroy(Bundle *bundle) {
    free(bundle->kernels);
    *bundle = (Bundle){0};
}

static const BundledKernel *find_kernel(const Bundle *bundle, const KernelSpec *spec) {
    if (bundle->count == 0) return NULL;
    BundledKernel wanted = {.key = bundle_key(spec)};
    return bsearch(&wanted, bundle->kernels, (size_t)bundle->count, sizeof wanted, compare_keys);
}

bool bundle_covers(const Bundle *bundle, const Plan *plan, Error *err) {
    for (int i = 0; i < plan->kernel_count; i++)
        if (!find_kernel(bundle, &plan->kernels[i]))
            return error_set(err, ERR_ILLEGAL, "its kernel is not in the bundle");
    return true;
}

bool bundle_read_cubin(const Bundle *bundle, const KernelSpec *spec, Cubin *cubin, Error *err) {
    const BundledKernel *kernel = find_kernel(bundle, spec);
    BundlePath path = cubin_path(bundle->folder, kernel->key);
    *cubin = (Cubin){0};
    cubin->image = file_read(path.text, MAX_FILE_BYTES, &cubin->size, err);
    if (!cubin->image) return false;
    if (XXH3_64bits_withSeed(cubin->image, cubin->size, kernel->key) == kernel->checksum) return true;
    cubin_free(cubin);
    return error_set(err, ERR_INPUT, "%s is damaged: its checksum is not the one in kernels.json", path.text);
}

bool bundle_write_cubin(const char *folder, const Cubin *cubin, BundledKernel *kernel, Error *err) {
    kernel->checksum = XXH3_64bits_withSeed(cubin->image, cubin->size, kernel->key);
    return file_write_atomic(cubin_path(folder, kernel->key).text, cubin->image, cubin->size, FILE_DISPOSABLE,
                             err);
}

static bool add_hex(cJSON *object, const char *field, uint64_t value) {
    char text[HEX_DIGITS + 1];
    snprintf(text, sizeof text, "%016" PRIx64, value);
    return cJSON_AddStringToObject(object, field, text);
}

static bool add_kernel(cJSON *list, const BundledKernel *kernel) {
    cJSON *object = cJSON_CreateObject();
    return cJSON_AddItemToArray(list, object) && add_hex(object, "key", kernel->key) &&
           add_hex(object, "checksum", kernel->checksum) &&
           cJSON_AddStringToObject(object, "config", config_format(&kernel->config).text);
}

bool bundle_write_list(const char *folder, const BundledKernel *kernels, int count, Error *err) {
    cJSON *root = cJSON_CreateObject();
    bool ok = cJSON_AddStringToObject(root, "generator", generator_version);
    cJSON *list = cJSON_AddArrayToObject(root, "kernels");
    for (int i = 0; ok && list && i < count; i++)
        ok = add_kernel(list, &kernels[i]);
    char *text = ok && list ? cJSON_Print(root) : NULL;
    ok = text ? file_write_atomic(list_path(folder).text, text, strlen(text), FILE_DURABLE, err)
              : error_set(err, ERR_SYSTEM, "out of memory");
    cJSON_free(text);
    cJSON_Delete(root);
    return ok;
}
