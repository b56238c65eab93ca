#include "helpers/gate/gate.h"

#include "common/base/variant.h"

Gate gate;

bool goes_through_proxy(Destination destination) {
    return *dict_string(gate.network, "proxy-host") &&
           !rules_find(gate.policy->no_proxy, destination);
}
