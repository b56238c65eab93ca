# shellcheck shell=bash
_cordon() {
    local words line=${COMP_LINE:0:COMP_POINT}
    # Not COMP_WORDS, which are split at ':' and '=' too.
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    mapfile -t COMPREPLY < <(cordon --complete "${words[@]:1}" 2>/dev/null)
    if [[ ${words[-1]} == *[:=]* ]]; then
        COMPREPLY=()
    elif [[ ${COMPREPLY[0]-} == *: ]]; then
        compopt -o nospace 2>/dev/null
    fi
}
complete -o default -F _cordon cordon
