// SPDX-License-Identifier: GPL-2.0

#include <linux/cred.h>
#include <linux/math64.h>
#include <linux/module.h>

bool met_caller_is_root(void)
{
	return uid_eq(current_euid(), GLOBAL_ROOT_UID);
}

u64 met_mul_div(u64 value, u64 multiplier, u64 divisor)
{
	return mul_u64_u64_div_u64(value, multiplier, divisor);
}

bool met_module_get(void)
{
	return try_module_get(THIS_MODULE);
}

void met_module_put(void)
{
	module_put(THIS_MODULE);
}

void met_warn_no_register(size_t offset)
{
	WARN_ONCE(1, "met: a driver asks for register %#zx, which is not there\n", offset);
}
