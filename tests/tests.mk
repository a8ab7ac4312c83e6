# The tests, the accuracy run and the benchmark.

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(wildcard tests/unit/support/*.c)
UNIT_NAMES := $(or $(ARGS),$(UNIT_SOURCES:tests/unit/%_test.c=%))
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
UNIT_TIMEOUT_S := 120
BENCH_SOURCES := tests/bench/grow_recording.c tests/bench/long_run.c
BENCH_PROGRAMS := $(BENCH_SOURCES:tests/%.c=$(BUILD)/%)
E2E_TESTS := $(if $(filter %.js,$(ARGS)),,$(sort $(wildcard tests/e2e/*.test.js)))

.PHONY: test unit run-unit fuzzer fuzz e2e-sanitized e2e accuracy bench

# One after the other even under -j: the end-to-end tests measure time.
test:
	$(MAKE) unit ARGS=
	$(MAKE) unit ARGS=store_codec SANITIZE= # one of its tests needs gcc
	$(MAKE) fuzz ARGS=--short
	$(MAKE) e2e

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

e2e-sanitized:
	$(MAKE) all $(instrumented)
	tests/fuzz/sanitized.sh $(MAKE) e2e $(instrumented)

# One harness falsifies the target's memory, and one sets the clock.
$(BUILD)/fuzzer: $(FUZZ_SOURCES:%.c=$(BUILD)/obj/%.o) $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -Wl,--wrap=process_vm_readv,--wrap=clock_now_ns \
		-o $@ $^ $(LIBS) -lcmocka

run-unit: $(UNIT_NAMES:%=$(BUILD)/unit/%_test)
	@failed=; \
	for program in $^; do timeout $(UNIT_TIMEOUT_S) $$program || failed="$$failed $$program"; done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

$(UNIT_SOURCES:tests/%.c=$(BUILD)/%): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(UNIT_SUPPORT:%.c=$(BUILD)/obj/%.o) $(ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

e2e accuracy bench: export LOOPSCOPE := $(abspath $(BUILD)/loopscope)

e2e: all
	$(NODE) --test --test-concurrency=1 --test-reporter=spec $(ARGS) $(E2E_TESTS)

accuracy: all
	$(NODE) tests/accuracy/run.js $(ARGS)

bench: all $(BENCH_PROGRAMS)
	@$(NODE) tests/bench/run.js $(ARGS)

-include $(patsubst %.c,$(BUILD)/obj/%.d,$(UNIT_SOURCES) $(UNIT_SUPPORT) $(FUZZ_SOURCES) $(BENCH_SOURCES))
