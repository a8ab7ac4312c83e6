# Builds the scripts and styles of the page and of serve, which are then built into the binary.

WEB := userspace/report/html/web
PAGE_LIBRARIES := $(addprefix node_modules/,uplot/dist/uPlot.iife.min.js \
	d3-selection/dist/d3-selection.min.js d3-flame-graph/dist/d3-flamegraph.min.js)
PAGE_LICENCES := $(sort $(wildcard $(patsubst %,node_modules/%/LICENSE,uplot d3-* internmap)))
PAGE_MODULES := $(filter-out $(WEB)/loader.js,$(sort $(wildcard $(WEB)/*.js)))
SITE := userspace/server/web
define_modules = for file in $(1); do \
	echo "defineModule('./$${file\#\#*/}', (module, require) => {"; cat $$file; echo '});'; done

$(BUILD)/obj/userspace/report/html/html.o: $(WEB)/page.html $(BUILD)/gen/page.js $(BUILD)/gen/page.css
$(BUILD)/obj/userspace/server/site.o: $(wildcard $(SITE)/*) $(BUILD)/gen/site.js
$(BUILD)/obj/userspace/report/html/html.o $(BUILD)/obj/userspace/server/site.o: PROJECT_FLAGS += -Wa,-I$(BUILD)/gen

$(BUILD)/gen/site.js: $(sort $(wildcard $(SITE)/*.js))
	@mkdir -p $(@D)
	$(call define_modules,$^) > $@

ifeq ($(wildcard $(PAGE_LIBRARIES)),$(PAGE_LIBRARIES))
$(BUILD)/gen/page.js: $(PAGE_LICENCES) $(PAGE_LIBRARIES) $(WEB)/loader.js $(PAGE_MODULES)
	@mkdir -p $(@D)
	{ echo '/*!'; tail -n +1 $(PAGE_LICENCES); echo '*/'; \
	  for file in $(PAGE_LIBRARIES) $(WEB)/loader.js; do cat $$file; echo ';'; done; \
	  $(call define_modules,$(PAGE_MODULES)); } | tr -d '\r' > $@

$(BUILD)/gen/page.css: node_modules/uplot/dist/uPlot.min.css $(WEB)/page.css
	@mkdir -p $(@D)
	cat $^ | tr -d '\r' > $@
else
# Dated 1970, so that the libraries replace them once they are installed.
$(BUILD)/gen/page.js $(BUILD)/gen/page.css:
	@mkdir -p $(@D)
	@echo "$(@F): no npm packages, so --html will be refused; scripts/setup build gets them" >&2
	touch -d @1 $@
endif
