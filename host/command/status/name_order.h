/* The order in which people look for names: "Job 2" comes before "job 10". */
#ifndef HOST_STATUS_NAME_ORDER_H
#define HOST_STATUS_NAME_ORDER_H

/* As strcmp, but it ignores ASCII's case, and a number with fewer digits comes first. */
int name_order_compare(const char *a, const char *b);

#endif
