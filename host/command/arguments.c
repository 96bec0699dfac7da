#include "host/command/arguments.h"

#include "host/command/status/listen_address.h"
#include "host/command/status/task_list.h"
#include "host/vm/log.h"

#include <getopt.h>
#include <lua.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define CONTROL_VARIABLE "SCHED_CONTROL"

static const char HELP[] =
    "Usage: sched [OPTIONS] SCRIPT [ARGS...]   run a Lua script, then its tasks\n"
    "       sched [OPTIONS] -e CODE            the same, for code on the command line\n"
    "       sched check SCRIPT [ARGS...]       list its tasks and where each would run\n"
    "       sched next EXPR [--tz ZONE] [--after TIME] [-n N] [--epoch]\n"
    "                                          print a cron expression's next N times (5)\n"
    "       sched status [TEXT] [--json] [-n N] [--offset N]\n"
    "                                          show a running host, and N of its tasks (50)\n"
    "       sched pause|resume|trigger|cancel NAME [--all] [--interrupt]\n"
    "                                          steer a task, given by name or as --id ID\n"
    "       sched queue WHERE list|stats|retry|cancel\n"
    "                                          inspect and mend a durable queue\n"
    "\n"
    "Options:\n"
    "  -w, --workers N       use at most N threads (default: the cores, at least 4)\n"
    "      --grace TIME      how long runs may finish after SIGINT or SIGTERM (30s)\n"
    "      --control PATH    the socket for status and steering; those commands also\n"
    "                        take it from " CONTROL_VARIABLE "\n"
    "      --listen ADDRESS  serve a status page and /metrics at PORT or HOST:PORT\n"
    "      --log-format F    text (the default) or json\n"
    "      --log-level L     trace, debug (the default), info, warning or error\n"
    "  -h, --help            show this text\n"
    "  -v, --version         show the version\n"
    "\n"
    "A SCRIPT of - is read from standard input. SIGHUP reloads the script.\n"
    "A second SIGINT or SIGTERM interrupts the runs.\n"
    "The exit status is 0; or 1 if the script raised an error or a task failed and\n"
    "nobody collected its error; or 2 for bad usage.\n";

static const struct option OPTIONS[] = {
    {"workers", required_argument, NULL, 'w'},
    {"grace", required_argument, NULL, 'g'},
    {"control", required_argument, NULL, 'c'},
    {"listen", required_argument, NULL, 'L'},
    {"log-format", required_argument, NULL, 'f'},
    {"log-level", required_argument, NULL, 'l'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {NULL, 0, NULL, 0},
};

__attribute__((format(printf, 1, 2))) static enum exit_status complain(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("sched: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs(" (see sched --help)\n", stderr);
    va_end(arguments);
    return STATUS_USAGE;
}

static enum exit_status read_count(const char *option, const char *text, long most, long *count) {
    char *end;
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): getopt sets a required argument
    *count = strtol(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")] || *count < 0 || *count > most)
        return complain("%s must be a whole number from 0 to %ld, not \"%s\"", option, most, text);
    return STATUS_GO_ON;
}

static enum exit_status read_workers(const char *text, int *workers) {
    long count;
    enum exit_status status = read_count("--workers", text, LSCHED_MAX_WORKERS, &count);
    *workers = (int)count;
    return status;
}

static enum exit_status check_listen(const char *text) {
    struct listen_address address;
    const char *problem = listen_address_parse(&address, text);
    return problem ? complain("--listen \"%s\" is not an address: %s", text, problem)
                   : STATUS_GO_ON;
}

static enum exit_status read_grace(const char *text, lsched_nanos *grace) {
    const char *problem = lsched_parse_duration(text, strlen(text), grace);
    if (!problem && *grace < 0) problem = "it cannot be negative";
    return problem ? complain("--grace \"%s\" is not a duration: %s", text, problem) : STATUS_GO_ON;
}

static enum exit_status read_log_format(const char *text, bool *json) {
    *json = strcasecmp(text, "json") == 0;
    if (*json || strcasecmp(text, "text") == 0) return STATUS_GO_ON;
    return complain("--log-format must be text or json, not \"%s\"", text);
}

static enum exit_status read_log_level(const char *text, struct invocation *invocation) {
    enum lsched_log_level *level = &invocation->log_level;
    if ((invocation->log_successes = strcasecmp(text, "trace") == 0)) text = "debug";
    if (strcasecmp(text, "warn") == 0) text = "warning";
    for (*level = LSCHED_LOG_DEBUG; *level <= LSCHED_LOG_ERROR; ++*level)
        if (strcasecmp(text, log_level_name(*level)) == 0) return STATUS_GO_ON;
    return complain("--log-level must be trace, debug, info, warning or error, not \"%s\"", text);
}

static enum exit_status read_option(int option, const char *word, struct invocation *invocation) {
    switch (option) {
    case 'w': return read_workers(optarg, &invocation->workers);
    case 'g': return read_grace(optarg, &invocation->grace);
    case 'f': return read_log_format(optarg, &invocation->log_json);
    case 'l': return read_log_level(optarg, invocation);
    case 'c': invocation->control = optarg; return STATUS_GO_ON;
    case 'L': return check_listen(invocation->listen = optarg);
    case 'e':
        if (invocation->code) return complain("-e can be given only once");
        invocation->code = optarg;
        return STATUS_GO_ON;
    case 'h': fputs(HELP, stdout); return STATUS_SUCCESS;
    case 'v': puts("sched " LSCHED_VERSION " (" LUA_RELEASE ")"); return STATUS_SUCCESS;
    case ':': return complain("%s needs a value", word);
    default: return complain("unknown option %s", word);
    }
}

static enum exit_status read_next_option(int option, const char *word,
                                         struct invocation *invocation) {
    struct next_request *next = &invocation->next;
    char *end;
    switch (option) {
    case 'z': next->zone = optarg; break;
    case 'a': next->after = optarg; break;
    case 's': next->epoch = true; break;
    case 'n':
        next->count = strtol(optarg, &end, 10);
        if (*end || next->count < 1)
            return complain("-n must be a whole number of at least 1, not \"%s\"", optarg);
        break;
    default: return read_option(option, word, invocation);
    }
    return STATUS_GO_ON;
}

/* `argv` begins with the word "next". */
static enum exit_status parse_next(int argc, char **argv, struct invocation *invocation) {
    static const struct option NEXT_OPTIONS[] = {
        {"tz", required_argument, NULL, 'z'},
        {"after", required_argument, NULL, 'a'},
        {"epoch", no_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    enum exit_status status = STATUS_GO_ON;
    struct next_request *next = &invocation->next;
    next->count = 5;
    while (status == STATUS_GO_ON && optind < argc) {
        const char *word = argv[optind];
        /* An expression with a negative minute deserves a better answer than "unknown option". */
        bool is_option = word[0] == '-' && word[strcspn(word, "= \t")] != ' ';
        int option = is_option ? getopt_long(argc, argv, "+:n:h", NEXT_OPTIONS, NULL) : -1;
        if (option != -1)
            status = read_next_option(option, word, invocation);
        else if (next->expression)
            status = complain("next takes one expression; put it in quotes");
        else if (optind < argc)
            next->expression = argv[optind++];
    }
    if (status != STATUS_GO_ON || next->expression) return status;
    return complain("next needs a cron expression");
}

static enum exit_status read_control_option(int option, const char *word,
                                            struct invocation *invocation) {
    struct control_request *order = &invocation->order;
    bool is_status = strcmp(order->verb, "status") == 0;
    const char *allowed = is_status ? "jno" : strcmp(order->verb, "cancel") == 0 ? "adi" : "ad";
    if (strchr("jnoadi", option) && !strchr(allowed, option))
        return complain("%s does not take %s", order->verb, word);
    switch (option) {
    case 'j': order->json = true; break;
    case 'n': return read_count("-n", optarg, TASK_LIST_LARGEST_PAGE, &order->limit);
    case 'o': return read_count("--offset", optarg, INT32_MAX, &order->offset);
    case 'a': order->all = true; break;
    case 'd': order->id = optarg; break;
    case 'i': order->interrupt = true; break;
    default: return read_option(option, word, invocation);
    }
    return STATUS_GO_ON;
}

static enum exit_status check_order(struct invocation *invocation) {
    const struct control_request *order = &invocation->order;
    if (strcmp(order->verb, "status") != 0 && !order->name == !order->id)
        return complain("%s needs a task's name, or else --id", order->verb);
    if (!invocation->control) invocation->control = getenv(CONTROL_VARIABLE);
    if (invocation->control && *invocation->control) return STATUS_GO_ON;
    return complain("%s needs the host's socket: give --control PATH or set " CONTROL_VARIABLE,
                    order->verb);
}

/* From the verb on, which is at `optind`. */
static enum exit_status parse_control_command(int argc, char **argv,
                                              struct invocation *invocation) {
    static const struct option ORDER_OPTIONS[] = {
        {"control", required_argument, NULL, 'c'},
        {"json", no_argument, NULL, 'j'},
        {"limit", required_argument, NULL, 'n'},
        {"offset", required_argument, NULL, 'o'},
        {"all", no_argument, NULL, 'a'},
        {"id", required_argument, NULL, 'd'},
        {"interrupt", no_argument, NULL, 'i'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    struct control_request *order = &invocation->order;
    *order = (struct control_request){.verb = argv[optind++], .limit = TASK_LIST_PAGE};
    enum exit_status status = STATUS_GO_ON;
    for (bool options = true; status == STATUS_GO_ON && optind < argc;) {
        const char *word = argv[optind];
        int option = options ? getopt_long(argc, argv, "+:n:h", ORDER_OPTIONS, NULL) : -1;
        if (option != -1)
            status = read_control_option(option, word, invocation);
        else if (options && strcmp(word, "--") == 0)
            options = false;
        else if (order->name)
            status = complain("%s takes one name; put it in quotes", order->verb);
        else
            order->name = argv[optind++];
    }
    return status == STATUS_GO_ON ? check_order(invocation) : status;
}

static bool is_control_command(const char *word) {
    static const char *const VERBS[] = {"status", "pause", "resume", "trigger", "cancel"};
    for (size_t i = 0; i < sizeof VERBS / sizeof *VERBS; i++)
        if (strcmp(word, VERBS[i]) == 0) return true;
    return false;
}

enum exit_status arguments_parse(int argc, char **argv, struct invocation *invocation) {
    *invocation =
        (struct invocation){.argc = argc, .argv = argv, .workers = -1, .grace = 30 * LSCHED_SECOND};
    if (argc > 1 && strcmp(argv[1], "next") == 0) return parse_next(argc - 1, argv + 1, invocation);
    while (optind < argc) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:e:w:hv", OPTIONS, NULL);
        if (option != -1) {
            enum exit_status status = read_option(option, word, invocation);
            if (status != STATUS_GO_ON) return status;
        } else if (!invocation->check && strcmp(word, "check") == 0) {
            invocation->check = true;
            optind++;
        } else if (!invocation->check && !invocation->code && is_control_command(word)) {
            return parse_control_command(argc, argv, invocation);
        } else {
            break;
        }
    }
    if (optind < argc) invocation->script = optind;
    return invocation->script || invocation->code ? STATUS_GO_ON : complain("no script given");
}
