"""Templates do what people write, within Jinja's sandbox."""

import pytest
import yaml

from buildkit.errors import BadInput

VARS = {"list": ["a", "b"], "table": {"2.6.0": "x"}, "long": "x" * 3000, "jobs": "4"}


def with_template(template, **more):
    return yaml.safe_dump({"format": 1, "extends": "debian-cuda12", "vars": {**VARS, "a": template, **more}})


@pytest.mark.parametrize(
    ("template", "result"),
    [
        ("{{ torch.split('.')[:2] | join('') }}", "26"),
        ("{{ cuda.version.replace('.', '-') ~ '_' + torch[0] }}", "12-4_2"),
        (
            "{% for a in cuda.architectures %}sm{{ a[0] }}{{ ',' if not loop.last }}{% endfor %}",
            "sm7,sm8,sm9",
        ),
        (
            "{% for a in vars.list %}{% for b in vars.list %}{{ a }}{{ b }}{% endfor %}{% endfor %}",
            "aaabbabb",
        ),
        ("{% for a in vars.list %}{{ loop.cycle('x', 'y') }}{{ loop | length }}{% endfor %}", "x2y2"),
        ("{% set major, minor = cuda.version.split('.') %}{{ major | int * 1000 + minor | int }}", "12004"),
        ("{% set all = [] %}{% set _ = all.append(torch) %}{{ all | first }}", "2.6.0"),
        ("{% macro flag(name) %}-D{{ name | upper }}{% endmacro %}{{ flag('a') }}", "-DA"),
        ("{% filter upper %}a{% endfilter %}{% raw %}{{ b }}{% endraw %}", "A{{ b }}"),
        ("{{ '%s==%s.*' | format('a', cuda.version) }} {{ '%02d-20240101' % 7 }}", "a==12.4.* 07-20240101"),
        (
            "{{ '{}.{:03d}'.format(20240101, 7) }} {{ '7'.zfill(3) }}{{ 'a' | center(3) }}",
            "20240101.007 007 a ",
        ),
        ("{{ vars.none | default(8589934592) }} {{ vars.none is defined }}", "8589934592 False"),
        ("{{ vars.table[torch] if torch in vars.table else 'none' }}", "x"),
        ("{{ {'2.6.0': 'y'}.get(torch, 'none') }}{{ vars.jobs | int % 3 }}{{ 3 is odd }}", "y1True"),
        ("{{ cuda.architectures | map('replace', '.', '') | reject('eq', '80') | join(';') }}", "75;90+PTX"),
        ("{{ vars.long | replace('xxx', '') | length }} {{ (7 / 2) | round(1) }}", "0 3.5"),
        ("{{ torch is version('>=2,<2.7') }} {{ vars.list | tojson }}", 'True ["a", "b"]'),
    ],
)
def test_what_people_write(load, template, result):
    assert load(with_template(template)).resolved["vars"]["a"] == result


@pytest.mark.parametrize(
    "template",
    ["{{ torch.__class__.__mro__ }}", "{{ torch * 99999 }}", "{{ " + "(" * 1000 + "1" + ")" * 1000 + " }}"],
    ids=lambda template: template[:30],
)
def test_what_is_refused(load, template):
    with pytest.raises(BadInput, match=r"vars\.a cannot be rendered: .*(over 100000|unsafe|recursion)"):
        load(with_template(template))


def test_values_that_double_each_other(load):
    chain = {f"v{n}": f"{{{{ vars.v{n + 1} }}}}" * 2 for n in range(40)}
    with pytest.raises(BadInput, match="cannot be rendered"):
        load(with_template("", **chain, v40="x"))
