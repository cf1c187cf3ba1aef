/* Takes over the functions of the vendor's libraries as the image loads them.
 *
 * The usual way is to export the same names from a preloaded library. That would supply symbols that the image's own
 * library lacks, and miss every call through dlsym. So the loader does all its work on the image's files, and then
 * each function that it found gets a jump to its answer. */
#include "../simulator.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const Library *const libraries[] = {
    &cuda_driver, &cuda_runtime, &cute_driver, &cute_runtime, &nvml, &cublas_lt, &cublas, &cudnn, &nccl,
    &hip, &hsa, &amdsmi,
};

struct Symbols {
    const Elf64_Sym *first, *end;
    const char *names;
};

static bool matches_first(const char *pattern, const char *name) {
    for (; *pattern && *pattern != ' '; pattern++, name++) {
        if (*pattern == '*') return matches_first(pattern + 1, name) || (*name && matches_first(pattern, name + 1));
        if (*pattern != *name) return false;
    }
    return !*name;
}

bool matches(const char *patterns, const char *name) {
    for (const char *each = patterns; each; each = strchr(each, ' '))
        if (matches_first(each += *each == ' ', name)) return true;
    return false;
}

static bool is_function(const Elf64_Sym *symbol) {
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

bool defines(const Symbols *symbols, const char *patterns) {
    for (const Elf64_Sym *each = symbols->first; each < symbols->end; each++)
        if (is_function(each) && matches(patterns, symbols->names + each->st_name)) return true;
    return false;
}

/* A name without its version, as in _v2, stands for all of them. NULL leaves the library's own function. */
void *function_for(const Library *library, const Answer *answers, int version, const char *name) {
    char exact[128], plain[128];
    size_t size = strlen(name) - (matches("*_ptsz *_ptds", name) ? 5 : 0);
    snprintf(exact, sizeof exact, "%.*s", (int)size, name);
    snprintf(plain, sizeof plain, "%.*s", (int)size - (size > 3 && !strncmp(name + size - 3, "_v", 2) ? 3 : 0), name);
    const Answer *row = answers;
    while (row->names && (version < row->since || !(matches(row->names, exact) || matches(row->names, plain)))) row++;
    bool has_answer = row->names && row->function != NO_ANSWER;
    return has_answer ? row->function : bound(unanswered, strdup(plain), library->unsupported);
}

static bool take_over(const Library *library, const char *path, const Symbols *symbols, uintptr_t base) {
    if (!matches(library->apis, setting("api"))) return false; /* another vendor's library finds no device */
    const Answer *answers = library->answers;
    int version = library->identify ? library->identify(path, symbols, &answers) : 0;
    for (const Elf64_Sym *each = symbols->first; version >= 0 && each < symbols->end; each++) {
        const char *name = symbols->names + each->st_name;
        /* With a dot, it is only a part of a function. */
        if (!is_function(each) || !matches(library->functions, name) || strchr(name, '.')) continue;
        void *start = (void *)(base + each->st_value);
        void *wrapped = library->has_wrappers ? wrapped_by(start, each->st_size) : NULL;
        if (!wrapped && !has_room(start, each->st_size)) continue;
        void *function = function_for(library, answers, version, name + library->has_wrappers);
        if (function && !write_jump(wrapped ?: start, function))
            return unanswered("mprotect, which this engine denies", true);
    }
    return version >= 0;
}

static Symbols symbols_of(const char *file, size_t size, unsigned type) {
    const Elf64_Ehdr *header = (const void *)file;
    if (header->e_shoff > size || header->e_shnum > (size - header->e_shoff) / sizeof(Elf64_Shdr)) return (Symbols){0};
    const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);
    for (const Elf64_Shdr *each = sections; each < sections + header->e_shnum; each++) {
        if (each->sh_type != type || each->sh_link >= header->e_shnum || each->sh_offset + each->sh_size > size)
            continue;
        const Elf64_Sym *first = (const void *)(file + each->sh_offset);
        return (Symbols){first, first + each->sh_size / sizeof *first, file + sections[each->sh_link].sh_offset};
    }
    return (Symbols){0};
}

/* nvcc links the runtime into a program by default. Unless that is stripped, its functions can still be found. */
static bool take_over_static_runtime(const char *path, const char *file, size_t size, uintptr_t base) {
    Symbols imported = symbols_of(file, size, SHT_DYNSYM), all = symbols_of(file, size, SHT_SYMTAB);
    bool may_have = false; /* the runtime needs this function, and little else does */
    for (const Elf64_Sym *each = imported.first; all.first && each < imported.end && !may_have; each++)
        may_have = each->st_shndx == SHN_UNDEF && !strcmp(imported.names + each->st_name, "mkfifo");
    return may_have && defines(&all, "libcudart_static_* __cudart1*") && take_over(&cuda_runtime, path, &all, base);
}

static bool examine(const struct dl_phdr_info *object) {
    char path[4096];
    struct stat about;
    if (!realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", path)) return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    char *file = fstat(descriptor, &about) ? MAP_FAILED : mmap(0, about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED) return false;
    Symbols exported = symbols_of(file, about.st_size, SHT_DYNSYM);
    bool is_named = false, is_taken = false;
    for (size_t at = 0; at < COUNT(libraries); at++) {
        if (!matches(libraries[at]->files, strrchr(path, '/') + 1)) continue;
        is_named = true;
        is_taken |= take_over(libraries[at], path, &exported, object->dlpi_addr);
    }
    if (!is_named) is_taken = take_over_static_runtime(path, file, about.st_size, object->dlpi_addr);
    munmap(file, about.st_size);
    return is_taken;
}

static struct {
    const void *headers;
    const char *name;
    unsigned long long unloads;
    bool is_taken;
} known[8192];
static size_t known_count;

/* After any library was unloaded, one that was taken over may be a fresh copy at the same address. */
static int visit(struct dl_phdr_info *object, size_t size, void *data) {
    size_t at = 0;
    while (at < known_count && (known[at].headers != object->dlpi_phdr || known[at].name != object->dlpi_name)) at++;
    bool is_known = at < known_count && (!known[at].is_taken || known[at].unloads == object->dlpi_subs);
    if (is_known || at == COUNT(known)) return 0;
    known_count += at == known_count;
    known[at].headers = object->dlpi_phdr;
    known[at].name = object->dlpi_name;
    known[at].unloads = object->dlpi_subs;
    known[at].is_taken = examine(object);
    return 0;
}

__attribute__((constructor)) void imgkit_take_over_libraries(void) { dl_iterate_phdr(visit, NULL); }

/* The start-up code of every program and library calls gprof's hook if there is one, before its own constructors.
 * Wrapping dlopen would tell the same, but would change whose RUNPATH it searches. */
EXPORTED void __gmon_start__(void) { imgkit_take_over_libraries(); }
