.PHONY: test
test:
	curl --fail --silent --show-error --retry 10 --retry-connrefused http://localhost:8000/ | grep Hello
