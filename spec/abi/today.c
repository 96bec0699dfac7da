#include "facts.h"

const struct fact *todays_facts(void) {
    return FACTS;
}
