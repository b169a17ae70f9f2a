/* SPDX-License-Identifier: GPL-2.0 */
/* What rsloader.ko exports. Modules call it through <rsloader/payload.h>. */
#ifndef _RSLOADER_SERVICES_H
#define _RSLOADER_SERVICES_H

struct device;
struct module;

struct rsloader_services {
	struct device *(*device)(struct module *caller);
	void *(*open)(struct module *caller, const char *name);
	void *(*symbol)(struct module *caller, void *handle, const char *name);
	int (*close)(struct module *caller, void *handle);
};

#endif /* _RSLOADER_SERVICES_H */
