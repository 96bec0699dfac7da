#include "host/command/history/retention.h"

#include "core/base/nanos.h"
#include "core/base/scanner.h"

/* Whether all that is left is one of the words, which end in NULL. */
static bool is_one_of(struct scanner rest, const char *const *words) {
    struct scanner word = scan_word(&rest);
    skip_spaces(&rest);
    while (*words && !is_exactly(word, *words)) words++;
    return *words && is_over(&rest);
}

#define IS_ONE_OF(rest, ...) is_one_of(rest, (const char *const[]){__VA_ARGS__, NULL})

/* As in 1,000. */
static bool is_in_number(struct scanner ahead) {
    const char *first = ++ahead.at;
    while (is_digit(peek(&ahead))) ahead.at++;
    return ahead.at - first == 3;
}

static bool scan_count(struct scanner *scanner, int64_t *count) {
    skip_spaces(scanner);
    if (!is_digit(peek(scanner))) return false;
    for (*count = 0; is_digit(peek(scanner)) || (peek(scanner) == ',' && is_in_number(*scanner));
         scanner->at++)
        if (*scanner->at != ',')
            *count = *count < RETENTION_ANY_NUMBER / 10 ? *count * 10 + *scanner->at - '0'
                                                        : RETENTION_ANY_NUMBER;
    return true;
}

const char *retention_parse_age(const char *text, size_t length, lsched_nanos *age) {
    struct scanner rest = {text, text + length};
    int64_t count;
    int days = !scan_count(&rest, &count)                           ? 0
               : IS_ONE_OF(rest, "mo", "mon", "month", "months")    ? 31
               : IS_ONE_OF(rest, "y", "yr", "yrs", "year", "years") ? 366
                                                                    : 0;
    if (!days) return lsched_parse_duration(text, length, age);
    *age = nanos_from_seconds((double)count * days * CIVIL_DAY);
    return NULL;
}

/* Up to the next comma that is not within a number. */
static struct scanner scan_part(struct scanner *scanner) {
    struct scanner part = *scanner;
    int64_t unused;
    while (!is_over(scanner) && peek(scanner) != ',')
        if (!scan_count(scanner, &unused) && !is_over(scanner) && peek(scanner) != ',')
            scanner->at++;
    part.end = scanner->at;
    return part;
}

const char *retention_parse(const char *text, struct retention *retention) {
    struct scanner scanner = {text, text + strlen(text)};
    struct retention given = {0};
    do {
        struct scanner part = scan_part(&scanner), rest = part;
        int64_t count;
        lsched_nanos age;
        bool counts = scan_count(&rest, &count);
        if (IS_ONE_OF(part, "forever", "all", "unlimited")) {
            *retention = (struct retention){LSCHED_NEVER, RETENTION_ANY_NUMBER};
        } else if (counts && IS_ONE_OF(rest, "", "run", "runs")) {
            if (!(given.runs = count)) return "at least one run must be kept";
        } else if (counts && IS_ONE_OF(rest, "m")) {
            return "m is ambiguous here; write months or minutes";
        } else if (retention_parse_age(part.at, (size_t)(part.end - part.at), &age) || age <= 0) {
            return "give a time, a number of runs or both, as in \"90d\" or \"1 year, 5000 runs\"";
        } else {
            given.age = nanos_after(given.age, age);
        }
    } while (accept(&scanner, ","));
    if (given.age) retention->age = given.age;
    if (given.runs) retention->runs = given.runs;
    return NULL;
}
