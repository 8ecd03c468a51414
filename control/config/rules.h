/* The checks that span several settings: duplicates, references and what each kind of port needs.
 * Control thread only. */
#ifndef CONTROL_CONFIG_RULES_H
#define CONTROL_CONFIG_RULES_H

#include "control/config/conf.h"

/* Also brings PCI addresses into their full form, and fills in defaults that depend on other settings. */
bool rules_check(struct conf *conf);

/* Its part for one port. */
bool rules_check_port(struct conf *conf, unsigned index);

#endif
