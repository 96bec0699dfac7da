/* Debian's Lua raises and yields through __longjmp_chk, which ThreadSanitizer does not intercept,
 * so its shadow stack would grow until it overflowed. This sends the jump where it is seen. */
#undef _FORTIFY_SOURCE
#include <setjmp.h>

void __longjmp_chk(sigjmp_buf target, int value) { // NOLINT(bugprone-reserved-identifier)
    siglongjmp(target, value);
}
