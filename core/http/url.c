#include "core/http/url.h"

#include <curl/mprintf.h>
#include <string.h>

static CURLUcode get_origin(CURLU *parts, char **origin) {
    char *scheme = NULL, *host = NULL, *port = NULL;
    CURLUcode code = curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0);
    if (!code && strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        code = CURLUE_UNSUPPORTED_SCHEME;
    if (!code) code = curl_url_get(parts, CURLUPART_HOST, &host, 0);
    if (!code) code = curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (!code && !(*origin = curl_maprintf("%s://%s:%s", scheme, host, port)))
        code = CURLUE_OUT_OF_MEMORY;
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    return code;
}

static CURLUcode take_part(CURLU *parts, CURLUPart part, char **value) {
    CURLUcode code = curl_url_get(parts, part, value, CURLU_URLDECODE);
    if (code == CURLUE_NO_USER || code == CURLUE_NO_PASSWORD) return CURLUE_OK;
    return code ? code : curl_url_set(parts, part, NULL, 0);
}

CURLUcode url_parse(struct url *url, const struct url *base, const char *text) {
    *url = (struct url){0};
    CURLU *parts = url->parts = curl_url();
    CURLUcode code = parts ? CURLUE_OK : CURLUE_OUT_OF_MEMORY;
    if (!code && base) code = curl_url_set(parts, CURLUPART_URL, base->text, 0);
    /* As a browser does, this encodes spaces and non-ASCII bytes, and leaves "%20" alone. */
    if (!code) code = curl_url_set(parts, CURLUPART_URL, text, CURLU_ALLOW_SPACE | CURLU_URLENCODE);
    if (!code) code = get_origin(parts, &url->origin);
    if (!code) code = take_part(parts, CURLUPART_USER, &url->login.user);
    if (!code) code = take_part(parts, CURLUPART_PASSWORD, &url->login.password);
    if (!code) code = curl_url_get(parts, CURLUPART_URL, &url->text, 0);
    if (code) url_clear(url);
    return code;
}

const char *url_problem(CURLUcode code) {
    if (code == CURLUE_BAD_SCHEME || code == CURLUE_UNSUPPORTED_SCHEME ||
        code == CURLUE_BAD_FILE_URL)
        return "it must start with http:// or https://";
    return curl_url_strerror(code);
}

void url_clear(struct url *url) {
    curl_url_cleanup(url->parts);
    curl_free(url->text);
    curl_free(url->origin);
    curl_free(url->login.user);
    curl_free(url->login.password);
    *url = (struct url){0};
}
