/* An http or https URL. */
#ifndef CORE_HTTP_URL_H
#define CORE_HTTP_URL_H

#include <curl/curl.h>

/* Zeroed, it is empty. */
struct url {
    CURLU *parts;
    char *text;   /* with no user or password */
    char *origin; /* "scheme://host:port" */
    struct login {
        char *user, *password; /* decoded, or NULL */
    } login;
};

/* `text` may be relative if there is a `base`. After a failure `url` is empty. */
CURLUcode url_parse(struct url *url, const struct url *base, const char *text);

const char *url_problem(CURLUcode code);

void url_clear(struct url *url);

#endif
