# Builds in a terminal description, in the form in which ncurses takes one from $TERMINFO.

$(BUILD)/gen/terminfo.txt: userspace/cli/top/ansi.terminfo
	@mkdir -p $(@D)
	tic -I -0 -q -Q2 $< | grep '^b64:' | tr -d '\n' > $@
	test -s $@

$(BUILD)/obj/userspace/cli/top/terminfo.o: $(BUILD)/gen/terminfo.txt
$(BUILD)/obj/userspace/cli/top/terminfo.o: PROJECT_FLAGS += -Wa,-I$(BUILD)/gen
