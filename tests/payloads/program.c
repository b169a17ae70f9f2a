// SPDX-License-Identifier: GPL-2.0
#include "tenant.h"

int rsloader_main(void)
{
	return tenant_main();
}

module_exit(tenant_exit);
MODULE_LICENSE("GPL");
