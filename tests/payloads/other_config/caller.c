// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>

/* The sample hello takes only a name. */
void hello_greet(const char *who, int times) __weak;

static __used void unused(void)
{
	hello_greet("nobody", 0);
}

MODULE_DESCRIPTION("Is wrong about another module's function");
MODULE_LICENSE("GPL");
