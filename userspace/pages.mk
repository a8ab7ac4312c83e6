# Bundles the scripts and styles of the page and of serve, which are then built into the binary.

WEB := userspace/report/html/web
SITE := userspace/server/web
ESBUILD := node_modules/esbuild/bin/esbuild
PAGE_LIBRARIES := $(ESBUILD) $(patsubst %,node_modules/%/package.json,uplot d3-selection d3-flame-graph)
PAGE_LICENCES := $(sort $(wildcard $(patsubst %,node_modules/%/LICENSE,uplot d3-* internmap)))
BUNDLES := $(addprefix $(BUILD)/gen/,page.js page.css site.js)
BUNDLE := $(ESBUILD) --bundle --log-level=warning

$(BUILD)/obj/userspace/report/html/html.o: $(WEB)/page.html $(BUILD)/gen/page.js $(BUILD)/gen/page.css
$(BUILD)/obj/userspace/server/site/site.o: $(wildcard $(SITE)/*) $(BUILD)/gen/site.js
$(BUILD)/obj/userspace/report/html/html.o $(BUILD)/obj/userspace/server/site/site.o: PROJECT_FLAGS += -Wa,-I$(BUILD)/gen

ifeq ($(wildcard $(PAGE_LIBRARIES)),$(PAGE_LIBRARIES))
$(BUNDLES): $(PAGE_LIBRARIES) $(PAGE_LICENCES) userspace/pages.mk
$(BUILD)/gen/page.js: ENTRY := $(WEB)/main.js
$(BUILD)/gen/site.js: ENTRY := $(SITE)/main.js
$(BUILD)/gen/site.js: $(wildcard $(SITE)/*.js)

# A browser drops carriage returns before it compares the script with the policy's hash.
# d3-flame-graph imports a style sheet, which page.css replaces.
$(BUILD)/gen/page.js $(BUILD)/gen/site.js: $(wildcard $(WEB)/*.js)
	@mkdir -p $(@D)
	{ echo '/*!'; tail -n +1 $(PAGE_LICENCES); echo '*/'; } | tr -d '\r' > $@
	$(BUNDLE) --minify --loader:.css=empty $(ENTRY) >> $@

$(BUILD)/gen/page.css: $(WEB)/page.css
	$(BUNDLE) --minify-whitespace --outfile=$@ $<
else
# Dated 1970, so that the real bundles replace them once the packages are installed.
$(BUNDLES):
	@mkdir -p $(@D)
	@echo "$(@F): no npm packages, so --html will be refused; scripts/setup build gets them" >&2
	touch -d @1 $@
endif
