# Everything that is built or downloaded goes under target/. `make` alone lists the targets.

MVN := mvn --batch-mode --no-transfer-progress
JAVA_OUT := target/java
PROVIDER := swiftlets/jndi/provider
PROVIDER_JAR := $(JAVA_OUT)/provider/apus-jndi.jar
CONNECTOR := swiftlets/bridge/connector
CONNECTOR_OUT := $(JAVA_OUT)/connector
CONNECTOR_JAR := $(CONNECTOR_OUT)/apus-connector.jar
JMS_SOURCES := $(wildcard tests/java/src/apus/tests/*.java)
JMS_PROGRAMS := $(JAVA_OUT)/jakarta/compiled $(JAVA_OUT)/javax/compiled
BROKERS := target/brokers
JAVA_BROKERS := $(BROKERS)/artemis/compiled $(BROKERS)/activemq/compiled $(BROKERS)/activemq5/fetched
RFH2_ORACLE := target/rfh2/compiled
VENV := target/venv
STUBS := target/python/generated
CONSOLE := swiftlets/management/console
CONSOLE_TOOLS := target/console-tools
EXAMPLES := docs/examples
JAVA_EXAMPLE := $(JAVA_OUT)/examples/Orders.class
TRAINING := target/training
TRAINED := $(TRAINING)/trained/release/apus
CONNECTOR_COPIES := $(addsuffix apus-connector.jar,target/debug/ target/release/ $(dir $(TRAINED)))
# What `make dist` packs and `make bench` measures; how hard it is packed, and where to.
APUS := $(TRAINED)
GZIP_LEVEL := 9
DIST := target/dist
DEPLOY_TOOLS := target/deploy-tools
# The tests mostly wait, so more workers than cores still help. 0 runs them in pytest's own process.
WORKERS := 4

export CARGO_TARGET_DIR := $(CURDIR)/target
export PYTHONPYCACHEPREFIX := $(CURDIR)/target/pycache
export RUFF_CACHE_DIR := $(CURDIR)/target/ruff

.PHONY: help config-reference proto-baseline format-sample demo test test-rust test-java test-e2e test-rabbitmq test-joram lint provider connector bench soak soak-simulation soak-routers fuzz c-tools java-tools python-tools ldap-tools shell-tools
.PHONY: aio-tools e2e-tools lint-console node-tools browser-tools
.PHONY: trained llvm-tools dist test-install check-deploy target/release/apus package-tools deploy-tools
.DELETE_ON_ERROR:
# Cargo uses every core already, and two runs of apt would lock each other out.
.NOTPARALLEL:

help:
	@echo 'make demo       show three routers storing and forwarding; KEEP=1 leaves them running'
	@echo 'make test       run every test: test-rust, test-java and test-e2e (PYTEST_ARGS="-k story")'
	@echo 'make test-rabbitmq, make test-joram   test foreign bridges against these brokers too'
	@echo 'make lint       check the Rust, Java, Python, JavaScript and shell sources'
	@echo 'make trained    build a release that is optimised by a profile of its work'
	@echo 'make dist       pack that as a tarball and a .deb into target/dist; APUS=FILE packs a ready binary'
	@echo 'make test-install   install a release build in three ways, and run the demo from each'
	@echo 'make check-deploy   validate the files under deploy/, each with its own tool'
	@echo 'make provider   build the JNDI provider jar for Java applications'
	@echo 'make connector  build the jar that bridges with `driver: jms` need, and put it beside the binaries'
	@echo 'make config-reference   remake the JSON Schema and the reference of keys from the settings types'
	@echo 'make proto-baseline, make format-sample   record new proto fields; a new store format'
	@echo 'make bench      measure Apus beside Artemis and RabbitMQ, and as it grows (BENCH_ARGS=--help)'
	@echo 'make soak       run the long tests: soak-simulation (SEEDS=0..10000) and soak-routers (SOAK_MINUTES=20)'
	@echo 'make fuzz       fuzz each parser in turn (FUZZ_SECONDS=600, FUZZ_TARGETS="$(FUZZ_TARGETS)")'

demo: c-tools
	cargo build --locked -p apus
	target/debug/apus demo $(if $(filter-out 0,$(KEEP)),--keep)

config-reference: c-tools
	cargo build --workspace --bins --locked
	target/debug/apus schema > deploy/apus.schema.json
	target/debug/apus schema --markdown > docs/configuration-reference.md

proto-baseline: $(VENV)/installed
	$(VENV)/bin/python tests/e2e/protos.py

format-sample: c-tools $(STUBS)
	cargo build --locked -p apus
	PYTHONPATH=$(dir $(STUBS)) $(VENV)/bin/python tests/e2e/formats.py

test: test-rust test-java test-e2e

test-rust: c-tools
	cargo test --workspace --locked

test-java: java-tools
	$(MVN) --file $(PROVIDER) test

e2e-tools: ldap-tools browser-tools package-tools connector $(PROVIDER_JAR) $(JMS_PROGRAMS) $(JAVA_EXAMPLE) $(JAVA_BROKERS) $(RFH2_ORACLE) $(STUBS)

# Building all targets, not only `apus`, reuses what `cargo test` has compiled.
test-e2e: c-tools e2e-tools
	cargo build --workspace --all-targets --locked
	$(VENV)/bin/pytest tests/e2e --numprocesses $(WORKERS) --dist loadgroup --no-loadscope-reorder $(PYTEST_ARGS)

test-rabbitmq: $(BROKERS)/rabbitmq/installed
test-joram: $(BROKERS)/joram/compiled connector
test-rabbitmq test-joram: c-tools $(PROVIDER_JAR) $(JMS_PROGRAMS) $(VENV)/installed
	cargo build --workspace --all-targets --locked
	$(VENV)/bin/pytest tests/e2e/foreign --brokers $(@:test-%=%) $(PYTEST_ARGS)

# Java is always compiled with -Xlint:all -Werror, so building it is its lint.
lint: c-tools shell-tools lint-console $(PROVIDER_JAR) $(CONNECTOR_JAR) $(JMS_PROGRAMS) $(JAVA_EXAMPLE) $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	$(VENV)/bin/ruff check tests
	$(VENV)/bin/ruff format --check tests
	$(VENV)/bin/ruff check --config tests/e2e/pyproject.toml $(EXAMPLES)
	$(VENV)/bin/ruff format --config tests/e2e/pyproject.toml --check $(EXAMPLES)
	shellcheck tests/install-tools tests/install-and-run tests/check-deploy $(EXAMPLES)/*.sh
	shellcheck deploy/package/build deploy/package/train deploy/package/llvm-profdata deploy/package/debian/p*

lint-console: $(CONSOLE_TOOLS)/installed
	cd $(CONSOLE) && $(abspath $(CONSOLE_TOOLS))/node_modules/.bin/biome ci --error-on-warnings
	$(CONSOLE_TOOLS)/node_modules/.bin/tsc --project $(CONSOLE)

provider: $(PROVIDER_JAR)
	@echo 'The JNDI provider is $(abspath $(PROVIDER_JAR))'

connector: $(CONNECTOR_COPIES)
	@echo 'The connector is $(abspath $(CONNECTOR_JAR))'

target/release/apus: c-tools
	cargo build --release --locked -p apus

trained: $(TRAINED)
	@echo 'The trained binary is $(abspath $<)'

llvm-tools:
	@deploy/package/llvm-profdata merge --version >/dev/null

# Cargo leaves a binary alone that is up to date, so the training is repeated only after a change.
$(TRAINING)/instrumented/release/apus: c-tools llvm-tools
	RUSTFLAGS="$$RUSTFLAGS -Cprofile-generate=$(abspath $(TRAINING))/instrumented/build-scripts" \
		cargo build --release --locked -p apus --target-dir $(TRAINING)/instrumented

$(TRAINING)/apus.profdata: $(TRAINING)/instrumented/release/apus deploy/package/train
	rm -rf $(@D)/counts
	LLVM_PROFILE_FILE=$(abspath $(@D))/counts/%m.profraw deploy/package/train $< 1000000
	deploy/package/llvm-profdata merge --output=$@ $(@D)/counts

$(TRAINED): $(TRAINING)/apus.profdata c-tools
	RUSTFLAGS="$$RUSTFLAGS -Cprofile-use=$(abspath $<)" \
		cargo build --release --locked -p apus --target-dir $(TRAINING)/trained

dist: package-tools $(APUS) $(CONNECTOR_JAR) $(PROVIDER_JAR)
	deploy/package/build $(abspath $(APUS)) $(CONNECTOR_JAR) $(PROVIDER_JAR) $(GZIP_LEVEL) $(DIST)

test-install: dist
	tests/install-and-run

check-deploy: c-tools deploy-tools $(DEPLOY_TOOLS)/installed
	cargo build --workspace --all-targets --locked
	$(MAKE) dist APUS=target/debug/apus GZIP_LEVEL=1 DIST=$(DEPLOY_TOOLS)/dist
	tests/check-deploy

bench: $(APUS) $(BROKERS)/artemis/contender $(BROKERS)/rabbitmq/installed $(PROVIDER_JAR) $(JMS_PROGRAMS) $(STUBS)
	$(VENV)/bin/pip install --quiet --requirement tests/e2e/bench/requirements.txt
	APUS_TEST_BINARY=$< PYTHONPATH=tests/e2e:$(dir $(STUBS)) $(VENV)/bin/python -m bench $(BENCH_ARGS)

soak: soak-simulation soak-routers

SEEDS := 0..10000
soak-simulation: c-tools
	APUS_SEEDS=$(SEEDS) cargo test --release --locked -p apus-tests --test simulation -- promises_hold --nocapture

SOAK_MINUTES := 20
soak-routers: c-tools $(STUBS)
	cargo build --release --locked -p apus
	APUS_TEST_BINARY=target/release/apus PYTHONPATH=tests/e2e:$(dir $(STUBS)) \
		$(VENV)/bin/python -m soak --minutes $(SOAK_MINUTES)

FUZZ := target/fuzz
FUZZ_SECONDS := 600
FUZZ_TARGETS := amqp selector rfh2 journal link
# Apus has no unsafe code for a sanitizer to check, and without one a stable toolchain will do.
fuzz: c-tools $(FUZZ)/bin/cargo-fuzz
	set -e; for target in $(FUZZ_TARGETS); do \
		mkdir -p $(FUZZ)/corpus/$$target; \
		$(FUZZ)/bin/cargo-fuzz run --fuzz-dir tests/fuzz --target-dir $(abspath $(FUZZ)) --sanitizer none \
			--no-cfg-fuzzing --codegen-units 16 $$target $(FUZZ)/corpus/$$target -- -artifact_prefix=$(FUZZ)/$$target- \
			-max_total_time=$(FUZZ_SECONDS) -timeout=30 -malloc_limit_mb=512 -print_final_stats=1; \
	done

$(FUZZ)/bin/cargo-fuzz: | c-tools
	cargo install --locked --debug --version 0.13.2 --root $(FUZZ) cargo-fuzz

c-tools java-tools python-tools ldap-tools shell-tools node-tools browser-tools package-tools deploy-tools aio-tools:
	@tests/install-tools $(@:-tools=)

$(PROVIDER_JAR): $(PROVIDER)/pom.xml $(shell find $(PROVIDER)/src) | java-tools
	$(MVN) --quiet --file $(PROVIDER) package -DskipTests

$(CONNECTOR_OUT)/fetched: $(CONNECTOR)/pom.xml | java-tools
	rm -rf $(@D)/lib
	$(MVN) --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))/lib
	touch $@

# One jar serves both lines of JMS: the package `jakarta` is made from the package `javax`.
$(CONNECTOR_JAR): $(CONNECTOR_OUT)/fetched $(shell find $(CONNECTOR)/src)
	rm -rf $(@D)/jakarta $(@D)/classes
	cp -r $(CONNECTOR)/src/apus/connector/javax $(@D)/jakarta
	sed -i 's/javax/jakarta/g' $(@D)/jakarta/*.java
	javac --release 11 -encoding UTF-8 -Xlint:all -Werror -cp '$(@D)/lib/*' -d $(@D)/classes \
		$(filter %.java,$^) $(@D)/jakarta/*.java
	jar --create --file $@ -C $(@D)/classes .

$(CONNECTOR_COPIES): $(CONNECTOR_JAR)
	mkdir -p $(@D)
	cp $< $@

.PRECIOUS: $(JAVA_OUT)/%/fetched
$(JAVA_OUT)/%/fetched: tests/java/pom.xml | java-tools
	rm -rf $(@D)/lib
	$(MVN) --quiet --file $< -P $* dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))/lib
	touch $@

# The two lines of JMS differ only in their package name.
$(JAVA_OUT)/%/compiled: $(JAVA_OUT)/%/fetched $(JMS_SOURCES)
	rm -rf $(@D)/src $(@D)/classes
	mkdir $(@D)/src
	cp $(JMS_SOURCES) $(@D)/src
	sed -i 's/jakarta\.jms/$*.jms/' $(@D)/src/*.java
	javac --release 11 -encoding UTF-8 -Xlint:all -Werror -cp '$(@D)/lib/*' -d $(@D)/classes $(@D)/src/*.java
	touch $@

$(JAVA_EXAMPLE): $(EXAMPLES)/Orders.java $(JAVA_OUT)/jakarta/fetched
	javac --release 11 -Xlint:all -Werror -cp '$(JAVA_OUT)/jakarta/lib/*' -d $(@D) $<

$(STUBS): $(VENV)/installed $(wildcard proto/apus/client/v1/*.proto proto/apus/admin/v1/*.proto)
	mkdir -p $(@D)
	$(VENV)/bin/python -m grpc_tools.protoc -I proto --python_out=$(@D) --grpc_python_out=$(@D) $(filter %.proto,$^)
	touch $@

.PRECIOUS: $(BROKERS)/%/fetched
$(BROKERS)/%/fetched: tests/brokers/pom.xml | java-tools
	rm -rf $(@D)/lib
	$(MVN) --quiet --file $< -P $* dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))/lib
	touch $@

# The brokers' own jars name annotations and jars that they do not bring.
$(BROKERS)/%/compiled: $(BROKERS)/%/fetched tests/brokers/Commands.java tests/brokers/%/Launcher.java
	javac -Xlint:all,-classfile,-path -Werror -proc:none -cp '$(@D)/lib/*' -d $(@D)/classes $(filter %.java,$^)
	touch $@

$(BROKERS)/joram/compiled: tests/brokers/joram/Names.java
$(BROKERS)/artemis/compiled: tests/brokers/artemis/Contender.java

$(BROKERS)/artemis/contender: $(BROKERS)/artemis/compiled | aio-tools
	mkdir -p $(@D)/native
	cd $(@D)/native && jar --extract --file ../lib/activemq-artemis-native-*.jar lib
	touch $@

$(BROKERS)/rabbitmq/installed:
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --override-channels --channel conda-forge rabbitmq-server=4.2.5
	touch $@

# Debian's package is only unpacked, since installing it would start a server.
$(DEPLOY_TOOLS)/installed: | python-tools
	rm -rf $(@D)
	mkdir -p $(@D)
	cd $(@D) && apt-get download -qq prometheus && dpkg-deb --extract prometheus_*.deb prometheus
	micromamba create --yes --quiet --prefix $(abspath $(@D))/compose --override-channels --channel conda-forge docker-compose=5.5.1
	python3 -m venv $(@D)/venv
	$(@D)/venv/bin/pip install --quiet kubernetes-validate==1.37.0
	touch $@

# IBM's jar, under IBM's own terms, serves this test alone and is no part of Apus.
$(RFH2_ORACLE): tests/rfh2/Oracle.java | java-tools
	$(MVN) --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy \
		-Dartifact=com.ibm.mq:com.ibm.mq.allclient:9.4.5.0 -DoutputDirectory=$(abspath $(@D))/lib
	javac -Xlint:all,-classfile,-path -Werror -proc:none -cp '$(@D)/lib/*' -d $(@D)/classes $<
	touch $@

$(CONSOLE_TOOLS)/installed: $(CONSOLE)/package.json $(CONSOLE)/package-lock.json | node-tools
	mkdir -p $(@D)
	cp $^ $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

$(VENV)/installed: tests/e2e/requirements.txt | c-tools python-tools
	python3 -m venv --clear $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@
