/* The files of page/, which are compiled into the command. */
#ifndef HOST_STATUS_PAGE_FILES_H
#define HOST_STATUS_PAGE_FILES_H

struct page_file {
    const char *text; /* NULL if there is no such file */
    const char *type;
};

/* `path` is a request's: "/" for the page itself, or "/page/" and a file's name. */
struct page_file page_files_find(const char *path);

#endif
