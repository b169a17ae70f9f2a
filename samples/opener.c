// SPDX-License-Identifier: GPL-2.0
/*
 * Calls hello's export without being linked against it:
 *
 *	rsloader run opener.o library=$PWD/hello.ko
 */
#include <linux/module.h>

#include <rsloader/payload.h>

#include "hello.h"

static char *library = "hello";
module_param(library, charp, 0444);
MODULE_PARM_DESC(library, "The name or absolute path of a module that exports hello_greet");

int rsloader_main(void)
{
	void *handle = dlopen(library);
	typeof(hello_greet) *greet;

	if (!handle)
		return 1;

	greet = dlsym(handle, "hello_greet");
	if (greet)
		greet("dlsym");

	dlclose(handle);
	return greet ? 0 : 2;
}

MODULE_DESCRIPTION("Opens a module at run time");
MODULE_LICENSE("GPL");
