#include "symbols/arch/arm64/code_trace.h"

static const struct traced_value not_known = { .sum.origin = ORIGIN_NOT_KNOWN };

void code_trace_begin(struct code_trace *trace, struct machine_code code)
{
	*trace = (struct code_trace){ .code = code };
	for (int i = 0; i < REGISTER_CNT; i++)
		trace->registers[i].sum.origin = (uint8_t)i;
}

static void set(struct code_trace *trace, uint8_t number, struct traced_value value)
{
	if (number != ZERO_REGISTER)
		trace->registers[number] = value;
}

static bool is_constant(struct traced_value value)
{
	return value.sum.origin == ORIGIN_OF_CONSTANT;
}

static struct traced_value second_of(const struct code_trace *trace, unsigned int sz)
{
	const struct operand *operand = &trace->last.second;
	struct traced_value value = trace->registers[operand->from];

	if (!is_constant(value))
		return operand->distance || operand->is_inverted ? not_known : value;
	value.sum.offset = operand_value(operand, value.sum.offset, sz);
	value.is_address |= trace->last.is_relative;
	return value;
}

static struct traced_value sum_of(struct traced_value a, struct traced_value b)
{
	struct traced_value sum = is_constant(b) ? a : is_constant(a) ? b : not_known;

	sum.sum.offset = a.sum.offset + b.sum.offset;
	sum.is_address = is_constant(sum) && (a.is_address || b.is_address);
	return sum;
}

static struct traced_value computed(const struct code_trace *trace)
{
	const struct instruction *instruction = &trace->last;
	struct traced_value first = trace->registers[instruction->first];
	struct traced_value second = second_of(trace, instruction->sz);

	switch (instruction->operation) {
	case OP_ADD:
		return sum_of(first, second);
	case OP_SUBTRACT:
		second.sum.offset = -second.sum.offset;
		return is_constant(second) ? sum_of(first, second) : not_known;
	case OP_OR:
		return instruction->first == ZERO_REGISTER ? second : not_known;
	case OP_INSERT:
		first.sum.offset = (first.sum.offset & ~instruction->mask) |
				   (second.sum.offset & instruction->mask);
		return is_constant(first) && is_constant(second) ? first : not_known;
	default:
		return not_known;
	}
}

static void trace_access(struct code_trace *trace)
{
	const struct instruction *instruction = &trace->last;
	struct traced_value base = trace->registers[instruction->first];
	struct traced_value moved = sum_of(base, second_of(trace, sizeof(uint64_t)));
	struct traced_sum address =
		instruction->access.update == BASE_MOVED_AFTER ? base.sum : moved.sum;
	const uint8_t numbers[] = { instruction->result, instruction->extra };
	bool is_store = instruction->operation == OP_STORE;

	if (instruction->access.update != BASE_KEPT)
		set(trace, instruction->first, moved);
	trace->access_cnt = instruction->access.is_pair ? 2 : 1;
	for (size_t i = 0; i < trace->access_cnt; i++, address.offset += instruction->access.sz) {
		trace->accesses[i] =
			(struct traced_access){ is_store, instruction->access.sz, address,
						trace->registers[numbers[i]] };
		/* The code after an early return still has what that epilogue replaced. */
		if (!is_store &&
		    (instruction->first != SP_REGISTER || numbers[i] < FIRST_SAVED_REGISTER))
			set(trace, numbers[i],
			    (struct traced_value){ .sum.origin = ORIGIN_OF_LOAD,
						   .source = address });
	}
}

static void trace_call(struct code_trace *trace)
{
	struct traced_value callee = second_of(trace, sizeof(uint64_t));
	bool is_loaded = callee.sum.origin == ORIGIN_OF_LOAD;

	for (int i = 0; i < FIRST_SAVED_REGISTER; i++)
		trace->registers[i] = not_known;
	trace->registers[0] =
		(struct traced_value){ .sum.origin = ORIGIN_OF_CALL,
				       .source = is_loaded ? callee.source : callee.sum,
				       .is_called_through = is_loaded };
}

bool code_trace_step(struct code_trace *trace)
{
	const struct instruction *instruction = &trace->last;

	trace->access_cnt = trace->given_cnt = 0;
	if (!instruction_at(trace->code, trace->at, &trace->last))
		return false;
	trace->at += INSTRUCTION_SZ;
	if (instruction->operation == OP_LOAD || instruction->operation == OP_STORE)
		trace_access(trace);
	else if (instruction->operation == OP_CALL)
		trace_call(trace);
	else if (!instruction_is_branch(instruction) && instruction->operation != OP_NOTHING &&
		 instruction->operation != OP_TRAP)
		set(trace, instruction->result, computed(trace));
	return true;
}

const struct traced_access *code_trace_next_access(struct code_trace *trace)
{
	while (trace->given_cnt == trace->access_cnt)
		if (!code_trace_step(trace))
			return NULL;
	return &trace->accesses[trace->given_cnt++];
}
