#include "host/command/status/name_order.h"

#include <stdbool.h>

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static int lower(char byte) {
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : (unsigned char)byte;
}

int name_order_compare(const char *a, const char *b) {
    bool in_number = false;
    for (; *a && lower(*a) == lower(*b); a++, b++) in_number = is_digit(*a);
    int order = lower(*a) - lower(*b);
    for (; is_digit(*a) && is_digit(*b); a++, b++) in_number = true;
    return in_number && is_digit(*a) != is_digit(*b) ? is_digit(*a) - is_digit(*b) : order;
}
