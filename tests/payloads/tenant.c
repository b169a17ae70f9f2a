// SPDX-License-Identifier: GPL-2.0
#include "tenant.h"

module_exit(tenant_exit);
MODULE_LICENSE("GPL");
