// SPDX-License-Identifier: GPL-2.0
/* Connects the models in tests/models to QEMU's virt machine: -device met-lab,board=NAME. */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/address-spaces.h"
#include "hw/arm/virt.h"
#include "hw/irq.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/timer.h"
#include "system/cpu-timers.h"
#include "target/arm/arm-powerctl.h"
#include "target/arm/cpregs.h"
#include "target/arm/multiprocessing.h"
#include "hooks.h"

#define FIRST_CORE_SPI		176
/* The models take the states of CPUs as 64-bit masks. Later CPUs belong to no DSU. */
#define MAX_DSU_CPUS		64
#define PSCI_SYSTEM_SUSPEND	0xc400000e
#define PSCI_POWER_DOWN_STATE	(1 << 16)

typedef struct Board Board;

Board *met_board_new(const char *name);
void met_board_advance(Board *board, int64_t now, uint64_t barriers, uint64_t instructions);
uint64_t met_board_access_memory(Board *board, uint64_t address, uint8_t bytes,
				 const uint64_t *write);
uint64_t met_board_access_system_register(Board *board, uint32_t cpu, uint64_t address,
					  const uint64_t *write);
uint64_t met_board_interrupts(const Board *board);
int64_t met_board_next_deadline(const Board *board);
void met_board_power_down_clusters(Board *board, uint64_t off, uint64_t idle);
void met_board_suspend(Board *board);

typedef struct MetLab {
	DeviceState parent;
	char *name;
	bool mixed_cores;
	Board *board;
	MemoryRegion window;
	QEMUTimer *wrap_timer, *wake_timer, *look_timer;
	uint64_t raised;
	/* The address at which each CPU last asked for deep idle. */
	uint64_t idle_pc[MAX_DSU_CPUS];
	/* The CPU that suspended the system, and the arguments with which it resumes. */
	uint64_t resume_affinity, resume_entry, resume_context;
} MetLab;

static MetLab *lab;
uint64_t met_lab_barriers;

static Board *begin(void)
{
	met_board_advance(lab->board, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL), met_lab_barriers,
			  icount_enabled() ? icount_get_raw() : 0);
	return lab->board;
}

/* Passes on what the call into the models has changed, and that call's result. */
static uint64_t end(uint64_t result)
{
	VirtMachineState *machine = VIRT_MACHINE(qdev_get_machine());
	uint64_t raised = met_board_interrupts(lab->board);
	int64_t deadline = met_board_next_deadline(lab->board);

	for (uint64_t changed = raised ^ lab->raised; changed; changed &= changed - 1) {
		int line = ctz64(changed), spi = machine->irqmap[VIRT_PLATFORM_BUS] + line;

		qemu_set_irq(qdev_get_gpio_in(machine->gic, spi), extract64(raised, line, 1));
	}
	lab->raised = raised;

	if (deadline < 0)
		timer_del(lab->wrap_timer);
	else if (deadline != timer_expire_time_ns(lab->wrap_timer))
		timer_mod(lab->wrap_timer, deadline);
	return result;
}

static void on_wrap(void *opaque)
{
	begin();
	end(0);
}

static uint64_t read_memory(void *opaque, hwaddr address, unsigned int bytes)
{
	return end(met_board_access_memory(begin(), address, bytes, NULL));
}

static void write_memory(void *opaque, hwaddr address, uint64_t value, unsigned int bytes)
{
	end(met_board_access_memory(begin(), address, bytes, &value));
}

static const MemoryRegionOps memory_ops = {
	.read = read_memory,
	.write = write_memory,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static uint64_t access_register(CPUARMState *env, const ARMCPRegInfo *reg, const uint64_t *write)
{
	return end(met_board_access_system_register(begin(), env_cpu(env)->cpu_index,
						    reg->crm * 8 + reg->opc2, write));
}

static uint64_t read_register(CPUARMState *env, const ARMCPRegInfo *reg)
{
	return access_register(env, reg, NULL);
}

static void write_register(CPUARMState *env, const ARMCPRegInfo *reg, uint64_t value)
{
	access_register(env, reg, &value);
}

static void on_wake(void *opaque)
{
	arm_set_cpu_on(lab->resume_affinity, lab->resume_entry, lab->resume_context, 1, true);
}

/* Linux disables the GIC's CPU interface before deep idle, and QEMU has no other way to wake. */
static void let_interrupts_wake(ARMCPU *cpu)
{
	uint32_t icc_igrpen1_el1 = ENCODE_AA64_CP_REG(CP_REG_ARM64_SYSREG_CP, 12, 12, 3, 0, 7);
	const ARMCPRegInfo *reg = get_arm_cp_reginfo(cpu->cp_regs, icc_igrpen1_el1);

	reg->writefn(&cpu->env, reg, 1);
}

/* Leaves an ARMv7 core's PMU as after a loss of power, when most of its state is unknown. */
static void power_down_core_pmu(CPUARMState *env)
{
	pmu_op_start(env);
	env->cp15.c9_pmcr &= ~0x3f;
	env->cp15.c9_pmcnten = 0x8000003f;
	env->cp15.c9_pmovsr = 0x8000003f;
	env->cp15.c9_pminten = 0;
	env->cp15.c15_ccnt = 0xdead0000;
	env->cp15.pmccfiltr_el0 = 0;
	for (int counter = 0; counter < 6; counter++) {
		env->cp15.c14_pmevcntr[counter] = 0xdead0000;
		env->cp15.c14_pmevtyper[counter] = 0;
	}
	pmu_op_finish(env);
}

bool met_lab_psci(ARMCPU *caller, const uint64_t *param)
{
	bool goes_off = param[0] == QEMU_PSCI_0_2_FN_CPU_OFF;
	uint64_t off = 0, idle = 0;
	CPUState *cpu;

	if (!lab)
		return false;

	if (param[0] == QEMU_PSCI_0_2_FN_CPU_SUSPEND && (param[1] & PSCI_POWER_DOWN_STATE))
		power_down_core_pmu(&caller->env);

	/* QEMU lacks suspend to RAM. This one lasts a second. */
	if (param[0] == QEMU_PSCI_1_0_FN_PSCI_FEATURES && param[1] == PSCI_SYSTEM_SUSPEND) {
		caller->env.xregs[0] = 0;
		return true;
	}
	if (param[0] == PSCI_SYSTEM_SUSPEND) {
		lab->resume_affinity = arm_cpu_mp_affinity(caller);
		lab->resume_entry = param[1];
		lab->resume_context = param[2];
		met_board_suspend(begin());
		end(0);
		arm_set_cpu_off(lab->resume_affinity);
		timer_mod(lab->wake_timer,
			  qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + NANOSECONDS_PER_SECOND);
		return true;
	}

	if (!goes_off &&
	    !(param[0] == QEMU_PSCI_0_2_FN64_CPU_SUSPEND && (param[1] & PSCI_POWER_DOWN_STATE)))
		return false;

	if (!goes_off)
		let_interrupts_wake(caller);
	if (CPU(caller)->cpu_index >= MAX_DSU_CPUS)
		return false;

	lab->idle_pc[CPU(caller)->cpu_index] = caller->env.pc;
	CPU_FOREACH(cpu) {
		ARMCPU *arm = ARM_CPU(cpu);
		bool waits;

		if (cpu->cpu_index >= MAX_DSU_CPUS)
			break;

		waits = cpu->halted && arm->env.pc == lab->idle_pc[cpu->cpu_index];
		if (arm == caller ? goes_off : arm->power_state == PSCI_OFF)
			off |= 1ull << cpu->cpu_index;
		else if (arm == caller || waits)
			idle |= 1ull << cpu->cpu_index;
	}
	met_board_power_down_clusters(begin(), off, idle);
	return end(false);
}

/*
 * QEMU's core PMU flags a wrap only if it has seen the counter in its upper half, which it fails
 * to on a CPU that idles for seconds. So have it look.
 */
static void look_at_core_pmus(void *opaque)
{
	CPUState *cpu;

	CPU_FOREACH(cpu) {
		pmu_op_start(cpu_env(cpu));
		pmu_op_finish(cpu_env(cpu));
	}
	timer_mod(lab->look_timer, qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + NANOSECONDS_PER_SECOND);
}

static void realize(DeviceState *device, Error **errp)
{
	VirtMachineState *machine = VIRT_MACHINE(qdev_get_machine());
	const MemMapEntry *window = &machine->memmap[VIRT_PLATFORM_BUS];
	CPUState *cpu;

	lab = (MetLab *)device;
	lab->board = lab->name ? met_board_new(lab->name) : NULL;
	if (!lab->board) {
		error_setg(errp, "no such board");
		return;
	}
	lab->wrap_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, on_wrap, NULL);
	lab->wake_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, on_wake, NULL);
	lab->look_timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, look_at_core_pmus, NULL);
	if (!arm_feature(cpu_env(first_cpu), ARM_FEATURE_AARCH64))
		timer_mod(lab->look_timer, NANOSECONDS_PER_SECOND);
	memory_region_init_io(&lab->window, OBJECT(device), &memory_ops, NULL, "met-lab",
			      window->size);
	memory_region_add_subregion_overlap(get_system_memory(), window->base, &lab->window, 1);

	CPU_FOREACH(cpu) {
		for (int number = 5 * 8; number < 7 * 8; number++) {
			define_one_arm_cp_reg(ARM_CPU(cpu), &(ARMCPRegInfo) {
				.name = "CLUSTERPM", .state = ARM_CP_STATE_AA64,
				.opc0 = 3, .crn = 15, .crm = number / 8, .opc2 = number % 8,
				.access = PL1_RW, .type = ARM_CP_IO | ARM_CP_NO_RAW,
				.readfn = read_register, .writefn = write_register,
			});
		}
		if (lab->mixed_cores)
			qdev_connect_gpio_out_named(DEVICE(cpu), "pmu-interrupt", 0,
				qdev_get_gpio_in(machine->gic, FIRST_CORE_SPI + cpu->cpu_index));
	}
}

static const Property properties[] = {
	DEFINE_PROP_STRING("board", MetLab, name),
	DEFINE_PROP_BOOL("mixed-cores", MetLab, mixed_cores, false),
};

static void init_class(ObjectClass *class, void *data)
{
	DEVICE_CLASS(class)->realize = realize;
	device_class_set_props(DEVICE_CLASS(class), properties);
}

static const TypeInfo types[] = {
	{
		.name = "met-lab",
		.parent = TYPE_DEVICE,
		.instance_size = sizeof(MetLab),
		.class_init = init_class,
	},
};

DEFINE_TYPES(types)
