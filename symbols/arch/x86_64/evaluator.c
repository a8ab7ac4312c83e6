/*
 * Interprets the integer instructions of x86-64 that compilers emit for sums of fields: moves,
 * arithmetic, branches and calls. Opcodes are those of Intel's manual, volume 2, appendix A.
 */
#include "symbols/arch/evaluator.h"

#include "symbols/arch/evaluator_memory.h"

enum {
	RAX = 0,
	RCX = 1,
	RSP = 4,
	RBP = 5,
	RDI = 7,
	REGISTER_CNT = 16
};
enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};
enum arithmetic {
	ADD,
	OR,
	ADC,
	SBB,
	AND,
	SUB,
	XOR,
	CMP
};

struct machine {
	struct eval_memory memory;
	uint64_t registers[REGISTER_CNT], ip;
	bool carry, zero, sign, overflow;
	uint8_t rex; /* of the current instruction */
};

struct operand {
	enum {
		IN_REGISTER,
		IN_MEMORY,
		AFTER_IP
	} kind;
	uint64_t at; /* a register's number, an address, or a distance from the next instruction */
	unsigned int sz;
};

static uint64_t low_bytes(uint64_t value, unsigned int sz)
{
	return sz == 8 ? value : value & ((1ULL << (8 * sz)) - 1);
}

static bool is_negative(uint64_t value, unsigned int sz)
{
	return value >> (8 * sz - 1) & 1;
}

static uint64_t sign_extend(uint64_t value, unsigned int sz)
{
	return is_negative(value, sz) ? value | ~low_bytes(UINT64_MAX, sz) : value;
}

/* The next bytes of the instruction, sign-extended. */
static uint64_t fetch(struct machine *m, unsigned int sz)
{
	uint64_t value = eval_fetch(&m->memory, m->ip, sz);

	m->ip += sz;
	return sign_extend(value, sz);
}

static unsigned int register_number(const struct machine *m, unsigned int bits, uint8_t rex_bit)
{
	return (bits & 7) | (m->rex & rex_bit ? 8 : 0);
}

static struct operand in_register(unsigned int number, unsigned int sz)
{
	return (struct operand){ IN_REGISTER, number, sz };
}

static uint64_t decode_sib(struct machine *m, unsigned int mode)
{
	uint8_t sib = fetch(m, 1);
	unsigned int index = register_number(m, sib >> 3, REX_X);
	uint64_t scaled = index == RSP ? 0 : m->registers[index] << (sib >> 6);

	if (mode == 0 && (sib & 7) == RBP)
		return scaled + fetch(m, 4);
	return scaled + m->registers[register_number(m, sib, REX_B)];
}

/* Decodes a ModRM byte and what belongs to it. Returns its register field, as an operand. */
static struct operand decode_modrm(struct machine *m, unsigned int sz, struct operand *rm)
{
	uint8_t modrm = fetch(m, 1);
	unsigned int mode = modrm >> 6, base = register_number(m, modrm, REX_B);

	if (mode == 3) {
		*rm = in_register(base, sz);
	} else if (mode == 0 && (base & 7) == RBP) {
		*rm = (struct operand){ AFTER_IP, fetch(m, 4), sz };
	} else {
		*rm = (struct operand){ IN_MEMORY, 0, sz };
		rm->at = (base & 7) == RSP ? decode_sib(m, mode) : m->registers[base];
		if (mode)
			rm->at += fetch(m, mode == 1 ? 1 : 4);
	}
	return in_register(register_number(m, modrm >> 3, REX_R), sz);
}

/* Call only once the whole instruction has been fetched. */
static uint64_t address_of(const struct machine *m, struct operand operand)
{
	return operand.kind == AFTER_IP ? m->ip + operand.at : operand.at;
}

static uint64_t *register_of(struct machine *m, struct operand operand)
{
	/* Without a REX prefix these would be ah, ch, dh and bh. */
	m->memory.failed |= operand.sz == 1 && !m->rex && operand.at >= RSP;
	return &m->registers[operand.at];
}

static uint64_t get(struct machine *m, struct operand from)
{
	if (from.kind == IN_REGISTER)
		return low_bytes(*register_of(m, from), from.sz);
	return eval_load(&m->memory, address_of(m, from), from.sz);
}

static void set(struct machine *m, struct operand to, uint64_t value)
{
	if (to.kind == IN_REGISTER) {
		uint64_t *reg = register_of(m, to);

		*reg = (to.sz == 1 ? *reg & ~0xffULL : 0) | low_bytes(value, to.sz);
	} else {
		eval_store(&m->memory, address_of(m, to), to.sz, value);
	}
}

static void push(struct machine *m, uint64_t value)
{
	m->registers[RSP] -= 8;
	set(m, (struct operand){ IN_MEMORY, m->registers[RSP], 8 }, value);
}

static uint64_t pop(struct machine *m)
{
	m->registers[RSP] += 8;
	return get(m, (struct operand){ IN_MEMORY, m->registers[RSP] - 8, 8 });
}

/* Sets the flags and returns the result. */
static uint64_t compute(struct machine *m, enum arithmetic op, uint64_t a, uint64_t b,
			unsigned int sz)
{
	uint64_t carry = (op == ADC || op == SBB) && m->carry, result;

	b = low_bytes(b, sz);
	if (op == ADD || op == ADC) {
		result = low_bytes(a + b + carry, sz);
		m->carry = result < a || (carry && result == a);
		m->overflow = is_negative((a ^ result) & (b ^ result), sz);
	} else if (op == SUB || op == SBB || op == CMP) {
		result = low_bytes(a - b - carry, sz);
		m->carry = a < b || (carry && a == b);
		m->overflow = is_negative((a ^ b) & (a ^ result), sz);
	} else {
		result = op == AND ? a & b : op == OR ? a | b : a ^ b;
		m->carry = m->overflow = false;
	}
	m->zero = !result;
	m->sign = is_negative(result, sz);
	return result;
}

static void apply(struct machine *m, enum arithmetic op, struct operand to, uint64_t value)
{
	uint64_t result = compute(m, op, get(m, to), value, to.sz);

	if (op != CMP)
		set(m, to, result);
}

/* `kind` is the register field of the ModRM byte. Only the zero and sign flags come out right. */
static void shift(struct machine *m, uint64_t kind, struct operand to, uint64_t count)
{
	enum {
		SHL = 4,
		SHR = 5
	};
	uint64_t value = get(m, to);

	count &= to.sz == 8 ? 63 : 31;
	m->memory.failed |= kind != SHL && kind != SHR;
	value = low_bytes(kind == SHL ? value << count : value >> count, to.sz);
	set(m, to, count ? compute(m, OR, value, 0, to.sz) : value);
}

/* The low bits of a conditional opcode: a test, and whether to negate it. */
static bool condition_holds(struct machine *m, uint8_t opcode)
{
	enum {
		PARITY = 5
	};
	bool less = m->sign != m->overflow;
	bool tests[] = { m->overflow, m->carry, m->zero, m->carry || m->zero,
			 m->sign,     false,	less,	 less || m->zero };
	unsigned int test = opcode >> 1 & 7;

	m->memory.failed |= test == PARITY;
	return tests[test] != (opcode & 1);
}

static void jump_if(struct machine *m, bool taken, unsigned int distance_sz)
{
	uint64_t distance = fetch(m, distance_sz);

	if (taken)
		m->ip += distance;
}

/* Instructions that have only an opcode and an immediate. False for any other. */
static bool run_without_modrm(struct machine *m, uint8_t opcode, unsigned int sz)
{
	unsigned int named = register_number(m, opcode, REX_B);

	if (opcode < 0x40 && (opcode & 7) == 5) {
		apply(m, opcode >> 3, in_register(RAX, sz), fetch(m, 4));
		return true;
	}
	switch (opcode) {
	case 0x50 ... 0x57:
		push(m, m->registers[named]);
		return true;
	case 0x58 ... 0x5f:
		set(m, in_register(named, 8), pop(m));
		return true;
	case 0x70 ... 0x7f:
		jump_if(m, condition_holds(m, opcode), 1);
		return true;
	case 0x90: /* nop */
		return named == RAX;
	case 0xb8 ... 0xbf: /* mov */
		set(m, in_register(named, sz), fetch(m, sz));
		return true;
	case 0xc3: /* ret */
		m->ip = pop(m);
		return true;
	case 0xc9: /* leave */
		m->registers[RSP] = m->registers[RBP];
		m->registers[RBP] = pop(m);
		return true;
	case 0xe8: /* call */
		push(m, m->ip + 4);
		jump_if(m, true, 4);
		return true;
	case 0xe9:
	case 0xeb:
		jump_if(m, true, opcode == 0xe9 ? 4 : 1);
		return true;
	default:
		return false;
	}
}

static void call_or_jump(struct machine *m, uint64_t kind, struct operand through)
{
	enum {
		CALL = 2,
		JMP = 4
	};
	uint64_t target;

	through.sz = 8;
	target = get(m, through);
	m->memory.failed |= kind != CALL && kind != JMP;
	if (kind == CALL)
		push(m, m->ip);
	m->ip = target;
}

static void run_with_modrm(struct machine *m, uint8_t opcode, unsigned int sz)
{
	/* In all the opcodes below, an even one works on bytes. */
	struct operand rm, reg = decode_modrm(m, opcode & 1 ? sz : 1, &rm);
	uint64_t immediate;

	if (opcode < 0x40 && (opcode & 7) < 4) {
		apply(m, opcode >> 3, opcode & 2 ? reg : rm, get(m, opcode & 2 ? rm : reg));
		return;
	}
	switch (opcode) {
	case 0x63: /* movsxd */
		rm.sz = 4;
		set(m, reg, sign_extend(get(m, rm), 4));
		break;
	case 0x69: /* imul */
	case 0x6b:
		immediate = fetch(m, opcode == 0x69 ? 4 : 1);
		set(m, reg, get(m, rm) * immediate);
		break;
	case 0x80:
	case 0x81:
	case 0x83:
		apply(m, reg.at & 7, rm, fetch(m, opcode == 0x81 ? 4 : 1));
		break;
	case 0x84: /* test */
	case 0x85:
		compute(m, AND, get(m, rm), get(m, reg), rm.sz);
		break;
	case 0x88 ... 0x8b: /* mov */
		set(m, opcode & 2 ? reg : rm, get(m, opcode & 2 ? rm : reg));
		break;
	case 0x8d: /* lea */
		set(m, reg, address_of(m, rm));
		break;
	case 0xc1:
		shift(m, reg.at, rm, fetch(m, 1));
		break;
	case 0xc7: /* mov */
		set(m, rm, fetch(m, 4));
		break;
	case 0xd1:
	case 0xd3:
		shift(m, reg.at, rm, opcode == 0xd1 ? 1 : m->registers[RCX]);
		break;
	case 0xff:
		call_or_jump(m, reg.at, rm);
		break;
	default:
		m->memory.failed = true;
	}
}

/* What follows the escape byte 0x0f. */
static void run_escaped(struct machine *m, uint8_t opcode, unsigned int sz)
{
	struct operand rm, reg;

	if (opcode >= 0x80 && opcode <= 0x8f) {
		jump_if(m, condition_holds(m, opcode), 4);
		return;
	}
	reg = decode_modrm(m, sz, &rm);
	switch (opcode) {
	case 0x1e: /* endbr64 */
	case 0x1f: /* nop */
		break;
	case 0x40 ... 0x4f: /* cmov */
		set(m, reg, get(m, condition_holds(m, opcode) ? rm : reg));
		break;
	case 0xaf: /* imul */
		set(m, reg, get(m, reg) * get(m, rm));
		break;
	case 0xb6: /* movzx */
		rm.sz = 1;
		set(m, reg, get(m, rm));
		break;
	default:
		m->memory.failed = true;
	}
}

/* Prefixes that compilers put on padding and branches, where they change nothing. */
static bool is_idle_prefix(uint8_t byte)
{
	return byte == 0x2e || byte == 0x3e || byte == 0x66 || byte == 0x67 || byte == 0xf2 ||
	       byte == 0xf3;
}

static bool is_padding_or_branch(uint8_t opcode, uint8_t escaped)
{
	return opcode == 0x90 || opcode == 0xc3 || opcode == 0xe8 || opcode == 0xe9 ||
	       opcode == 0xff || escaped == 0x1e || escaped == 0x1f;
}

static void step(struct machine *m)
{
	enum {
		PREFIXES_MAX = 14,
		ESCAPE = 0x0f
	};
	unsigned int prefix_cnt = 0, sz;
	uint8_t opcode = fetch(m, 1), escaped;

	for (; is_idle_prefix(opcode) && prefix_cnt < PREFIXES_MAX; prefix_cnt++)
		opcode = fetch(m, 1);
	m->rex = (opcode & 0xf0) == 0x40 ? opcode : 0;
	if (m->rex)
		opcode = fetch(m, 1);
	escaped = opcode == ESCAPE ? fetch(m, 1) : 0;
	sz = m->rex & REX_W ? 8 : 4;

	if (prefix_cnt && !is_padding_or_branch(opcode, escaped))
		m->memory.failed = true;
	else if (opcode == ESCAPE)
		run_escaped(m, escaped, sz);
	else if (!run_without_modrm(m, opcode, sz))
		run_with_modrm(m, opcode, sz);
}

bool heap_eval_call(struct heap_eval *eval, uint64_t function, uint64_t object,
		    struct heap_eval_result *out)
{
	struct machine m = { .memory = { .eval = eval, .result = out }, .ip = function };

	*out = (struct heap_eval_result){ 0 };
	m.registers[RDI] = object;
	m.registers[RSP] = EVAL_STACK_LOW + EVAL_STACK_SZ;
	push(&m, EVAL_RETURN_ADDRESS);
	for (size_t i = 0; i < EVAL_STEPS_MAX && !m.memory.failed && m.ip != EVAL_RETURN_ADDRESS;
	     i++)
		step(&m);
	if (m.memory.failed || m.ip != EVAL_RETURN_ADDRESS)
		return false;
	out->value = m.registers[RAX];
	return true;
}
