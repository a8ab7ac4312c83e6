# The tests, the accuracy run and the benchmark.

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
UNIT_NAMES := $(or $(ARGS),$(UNIT_SOURCES:tests/unit/%_test.c=%))
UNIT_PROGRAMS := $(UNIT_NAMES:%=$(BUILD)/unit/%_test)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
BENCH_SOURCES := tests/bench/grow_recording.c tests/bench/long_run.c
BENCH_PROGRAMS := $(BENCH_SOURCES:tests/%.c=$(BUILD)/%)
ANONYMIZE := $(BUILD)/incidents/anonymize
E2E_TESTS := $(if $(filter %.js,$(ARGS)),,$(sort $(wildcard tests/e2e/*.test.js)))
ROOTLESS_TESTS := tests/e2e/layout.test.js tests/e2e/docs-links.test.js tests/incidents/replay.test.js

.PHONY: check test test-programs fresh-clone unit unit-gcc unit-programs run-unit fuzzer fuzz fuzz-short
.PHONY: e2e-sanitized e2e record-incidents accuracy accuracy-heap accuracy-calls bench guest-programs

# Needs no root, no BPF and no idle machine.
check: all
	$(MAKE) unit
	$(NODE) --test --test-reporter=dot $(ROOTLESS_TESTS)

# MEANWHILE names further targets to make beside the timed tests, such as lint.
test: all
	$(NODE) tests/run.js --meanwhile '$(strip test-programs fuzz-short $(MEANWHILE) unit-gcc image fresh-clone)' \
		--then check

test-programs:
	$(MAKE) unit-programs $(INSTRUMENTED)/fuzzer $(instrumented)

# For the test of make install, which removes it.
fresh-clone:
	@tests/support/fresh-clone.sh $(BUILD)/fresh-clone

# One of its tests needs gcc.
unit-gcc:
	$(MAKE) unit ARGS=store_codec SANITIZE=

# One build serves the unit tests and the fuzzers. Fortified calls would bypass its checks.
INSTRUMENTED := $(BUILD)/instrumented
instrumented = -j$(JOBS) BUILD=$(INSTRUMENTED) CC=$(CLANG) HARDENING= \
	CFLAGS='-O1 -gline-tables-only -Wno-error -Wno-missing-field-initializers $(SANITIZE)'

unit:
	$(MAKE) run-unit $(if $(SANITIZE),$(instrumented),-j$(JOBS))

fuzzer:
	$(MAKE) $(INSTRUMENTED)/fuzzer $(instrumented)

fuzz: fuzzer
	@tests/fuzz/run.sh $(INSTRUMENTED)/fuzzer $(ARGS)

fuzz-short:
	$(MAKE) fuzz ARGS=--short

e2e-sanitized:
	$(MAKE) all $(instrumented)
	tests/fuzz/sanitized.sh $(MAKE) e2e $(instrumented)

# One harness falsifies the target's memory, and one sets the clock.
$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/obj/%.o) $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -Wl,--wrap=process_vm_readv,--wrap=clock_now_ns \
		-o $@ $^ $(LIBS) -lcmocka

unit-programs: $(UNIT_PROGRAMS)

run-unit: $(UNIT_PROGRAMS)
	@tests/unit/run.sh $(JOBS) $^

$(UNIT_SOURCES:tests/%.c=$(BUILD)/%): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BENCH_PROGRAMS) $(ANONYMIZE): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

check test e2e record-incidents accuracy accuracy-heap accuracy-calls bench: export LOOPSCOPE := $(abspath $(BUILD)/loopscope)

e2e: all
	$(NODE) $(if $(ARGS),--test --test-concurrency=1 --test-reporter=spec $(ARGS) $(E2E_TESTS),tests/run.js)

record-incidents: all $(ANONYMIZE)
	$(NODE) tests/incidents/record.js $(ARGS)

accuracy: all
	$(NODE) tests/accuracy/run.js $(ARGS)

# For a guest of the machine ARCH, which has no compiler.
guest-programs: static
	$(CC) $(CFLAGS) -o $(STATIC)/without-perf tests/accuracy/without-perf.c

# A unit test for such a guest. Debian has no archive of cmocka.
$(STATIC)/%_test: $(BUILD)/obj/tests/unit/%_test.o $(BUILD)/obj/tests/unit/support/seeded.o $(ARCHIVE) $(STATIC_FROM_SOURCE)
	$(CC) $(CFLAGS) $(LDFLAGS) -no-pie -o $@ $^ -Wl,-Bstatic $(filter-out -lm,$(STATIC_LIBS)) -Wl,-Bdynamic -lm -lcmocka

accuracy-heap: all
	$(NODE) tests/leaks/run.js $(ARGS)

accuracy-calls: all
	$(NODE) tests/services/store/run.js $(ARGS)

bench: all $(BENCH_PROGRAMS)
	@$(NODE) tests/bench/run.js $(ARGS)

-include $(patsubst %.c,$(BUILD)/obj/%.d,$(UNIT_SOURCES) $(UNIT_SUPPORT) $(FUZZ_SOURCES) $(BENCH_SOURCES) \
	tests/incidents/anonymize.c)
