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
    "  -w, --workers N       use at most N threads (default: the cores, at least 4,\n"
    "                        and more while jobs block)\n"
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
    {"tz", required_argument, NULL, 'z'},
    {"after", required_argument, NULL, 'A'},
    {"epoch", no_argument, NULL, 's'},
    {"json", no_argument, NULL, 'j'},
    {"limit", required_argument, NULL, 'n'},
    {"offset", required_argument, NULL, 'o'},
    {"all", no_argument, NULL, 'a'},
    {"id", required_argument, NULL, 'd'},
    {"interrupt", no_argument, NULL, 'i'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},
    {NULL, 0, NULL, 0},
};

/* `options` has the letter of each option that the form takes. */
static const struct form {
    const char *verb, *options;
    enum command command;
} RUN = {NULL, "wgcLflehv", COMMAND_RUN}, NEXT = {"next", "zAsnh", COMMAND_NEXT},
  CONTROLS[] = {
      {"status", "cjnoh", COMMAND_CONTROL}, {"pause", "cadh", COMMAND_CONTROL},
      {"resume", "cadh", COMMAND_CONTROL},  {"trigger", "cadh", COMMAND_CONTROL},
      {"cancel", "cadih", COMMAND_CONTROL},
};

__attribute__((format(printf, 1, 2))) static enum exit_status usage_error(const char *format, ...) {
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
        return usage_error("%s must be a whole number from 0 to %ld, not \"%s\"", option, most,
                           text);
    return STATUS_GO_ON;
}

static enum exit_status check_listen(const char *text) {
    struct listen_address address;
    const char *problem = listen_address_parse(&address, text);
    return problem ? usage_error("--listen \"%s\" is not an address: %s", text, problem)
                   : STATUS_GO_ON;
}

static enum exit_status read_grace(const char *text, lsched_nanos *grace) {
    const char *problem = lsched_parse_duration(text, strlen(text), grace);
    if (!problem && *grace < 0) problem = "it cannot be negative";
    return problem ? usage_error("--grace \"%s\" is not a duration: %s", text, problem)
                   : STATUS_GO_ON;
}

static enum exit_status read_log_format(const char *text, bool *json) {
    *json = strcasecmp(text, "json") == 0;
    if (*json || strcasecmp(text, "text") == 0) return STATUS_GO_ON;
    return usage_error("--log-format must be text or json, not \"%s\"", text);
}

static enum exit_status read_log_level(const char *text, struct invocation *invocation) {
    enum lsched_log_level *level = &invocation->log_level;
    if ((invocation->log_successes = strcasecmp(text, "trace") == 0)) text = "debug";
    if (strcasecmp(text, "warn") == 0) text = "warning";
    for (*level = LSCHED_LOG_DEBUG; *level <= LSCHED_LOG_ERROR; ++*level)
        if (strcasecmp(text, log_level_name(*level)) == 0) return STATUS_GO_ON;
    return usage_error("--log-level must be trace, debug, info, warning or error, not \"%s\"",
                       text);
}

static enum exit_status read_limit(const char *text, struct invocation *invocation) {
    if (invocation->command != COMMAND_NEXT)
        return read_count("-n", text, TASK_LIST_MAX_PAGE, &invocation->count);
    char *end;
    invocation->count = strtol(text, &end, 10);
    if (!*end && invocation->count > 0) return STATUS_GO_ON;
    return usage_error("-n must be a whole number of at least 1, not \"%s\"", text);
}

/* Reads the option at `optind`. */
static enum exit_status read_option(const struct form *form, struct invocation *invocation) {
    const char *word = invocation->argv[optind];
    int option = getopt_long(invocation->argc, invocation->argv, "+:e:w:n:hv", OPTIONS, NULL);
    int letter = option == ':' ? optopt : option;
    if (!strchr(form->options, letter))
        return form->verb && option != '?' ? usage_error("%s does not take %s", form->verb, word)
                                           : usage_error("unknown option %s", word);
    switch (option) {
    case 'w': return read_count("--workers", optarg, LSCHED_MAX_WORKERS, &invocation->workers);
    case 'g': return read_grace(optarg, &invocation->grace);
    case 'f': return read_log_format(optarg, &invocation->log_json);
    case 'l': return read_log_level(optarg, invocation);
    case 'L': return check_listen(invocation->listen = optarg);
    case 'n': return read_limit(optarg, invocation);
    case 'o': return read_count("--offset", optarg, INT32_MAX, &invocation->offset);
    case 'c': invocation->control = optarg; break;
    case 'z': invocation->zone = optarg; break;
    case 'A': invocation->after = optarg; break;
    case 'd': invocation->id = optarg; break;
    case 's': invocation->epoch = true; break;
    case 'j': invocation->json = true; break;
    case 'a': invocation->all = true; break;
    case 'i': invocation->interrupt = true; break;
    case 'e':
        if (invocation->code) return usage_error("-e can be given only once");
        invocation->code = optarg;
        break;
    case 'h': fputs(HELP, stdout); return STATUS_SUCCESS;
    case 'v': puts("sched " LSCHED_VERSION " (" LUA_RELEASE ")"); return STATUS_SUCCESS;
    default: return usage_error("%s needs a value", word);
    }
    return STATUS_GO_ON;
}

/* An expression with a negative minute deserves a better answer than "unknown option". */
static bool is_option(const char *word, const struct form *form) {
    return word[0] == '-' && word[1] && (form != &NEXT || word[strcspn(word, "= \t")] != ' ');
}

static enum exit_status check_control(struct invocation *invocation) {
    if (strcmp(invocation->verb, "status") != 0 && !invocation->operand == !invocation->id)
        return usage_error("%s needs a task's name, or else --id", invocation->verb);
    if (!invocation->control) invocation->control = getenv(CONTROL_VARIABLE);
    if (invocation->control && *invocation->control) return STATUS_GO_ON;
    return usage_error("%s needs the host's socket: give --control PATH or set " CONTROL_VARIABLE,
                       invocation->verb);
}

/* From the verb at `optind` on: options in any order, and at most one operand. */
static enum exit_status parse_subcommand(const struct form *form, struct invocation *invocation) {
    invocation->command = form->command;
    invocation->verb = invocation->argv[optind++];
    invocation->count = form == &NEXT ? 5 : TASK_LIST_PAGE;
    for (bool options = true; optind < invocation->argc;) {
        const char *word = invocation->argv[optind];
        if (options && strcmp(word, "--") == 0) {
            options = false;
            optind++;
        } else if (options && is_option(word, form)) {
            enum exit_status status = read_option(form, invocation);
            if (status != STATUS_GO_ON) return status;
        } else if (invocation->operand) {
            return usage_error("%s takes one %s; put it in quotes", form->verb,
                               form == &NEXT ? "expression" : "name");
        } else {
            invocation->operand = invocation->argv[optind++];
        }
    }
    if (form != &NEXT) return check_control(invocation);
    return invocation->operand ? STATUS_GO_ON : usage_error("next needs a cron expression");
}

static const struct form *find_control(const char *word) {
    for (size_t i = 0; i < sizeof CONTROLS / sizeof *CONTROLS; i++)
        if (strcmp(word, CONTROLS[i].verb) == 0) return &CONTROLS[i];
    return NULL;
}

enum exit_status arguments_parse(int argc, char **argv, struct invocation *invocation) {
    *invocation =
        (struct invocation){.argc = argc, .argv = argv, .workers = -1, .grace = 30 * LSCHED_SECOND};
    if (argc > 1 && strcmp(argv[1], "next") == 0) return parse_subcommand(&NEXT, invocation);
    if (argc > 1 && strcmp(argv[1], "queue") == 0) invocation->command = COMMAND_QUEUE;
    while (optind < argc && strcmp(argv[optind], "--") != 0) {
        const char *word = argv[optind];
        bool may_be_verb = invocation->command == COMMAND_RUN;
        if (is_option(word, &RUN)) {
            enum exit_status status = read_option(&RUN, invocation);
            if (status != STATUS_GO_ON) return status;
        } else if (may_be_verb && strcmp(word, "check") == 0) {
            invocation->command = COMMAND_CHECK;
            optind++;
        } else if (may_be_verb && !invocation->code && find_control(word)) {
            return parse_subcommand(find_control(word), invocation);
        } else {
            break;
        }
    }
    if (optind < argc && strcmp(argv[optind], "--") == 0) optind++;
    if (optind < argc) invocation->script = optind;
    return invocation->script || invocation->code ? STATUS_GO_ON : usage_error("no script given");
}
