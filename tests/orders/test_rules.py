import itertools
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.orders.example import event, orders, sample


def placed(amount):
    """``amount`` is JSON text."""
    return event("placed", amount="?", address="1 High St").replace(b'"?"', amount.encode())


@pytest.mark.parametrize(
    "amount, cents",
    [
        ('"19.99"', 1999),
        ("19.99", 1999),
        ("0.29", 29),  # int(0.29 * 100) is 28
        ("1.100", 110),
        ("1E+2", 10_000),
        ("7", 700),
        ("0", 0),
        ("9999999999.99", 999_999_999_999),
    ],
)
def test_money_is_exact(amount, cents):
    assert orders.parse(b"a", placed(amount)).cents == cents


@pytest.mark.parametrize(
    "amount",
    [
        *["0.30000000000000004", "0.001", "-1", "1e10", "1e999999999", "1e-999999999", f"1.{'0' * 40}1"],
        *["NaN", "Infinity", '"sNaN"', '"1,50"', '""', "true", "null", "[1]", '"1e99999999999999999999"'],
    ],
)
def test_what_is_not_whole_cents_is_refused(amount):
    with pytest.raises(orders.BadEvent, match=r"^amount: "):
        orders.parse(b"a", placed(amount))


@pytest.mark.parametrize(
    "key, value, reason",
    [
        (None, event("cancelled"), "key: missing"),
        (b"", event("cancelled"), "key: missing"),
        (b"\xff", event("cancelled"), "key: not UTF-8"),
        (b"k" * 1001, event("cancelled"), "key: must be text"),
        (b"a", None, "value: null"),
        (b"a", b"", "value: not JSON"),
        (b"a", b"\xff\xfe{\x00", "value: not UTF-8"),
        (b"a", b"[" * 100_000, "value: not JSON"),
        (b"a", b"1e99999999999999999999", "value: not JSON"),
        (b"a", b"[]", "value: not a JSON object"),
        (b"a", event("shipped"), "type: "),
        (b"a", event(["placed"]), "type: "),
        (b"a", event("cancelled", order_id="b"), "order_id: "),
        (b"a", event("cancelled", placed_at=None), "placed_at: "),
        (b"a", event("cancelled", placed_at="2026-05-01T09:30:00"), "placed_at: "),
        (b"a", event("placed", amount=1), "address: "),
        (b"a", event("address_changed", address="x" * 1001, version=1), "address: "),
        (b"a", event("address_changed", address="x", version=True), "version: "),
        (b"a", event("address_changed", address="x", version=0), "version: "),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_message_is_refused_with_its_field(key, value, reason):
    with pytest.raises(orders.BadEvent, match=f"^{reason}"):
        orders.parse(key, value)


def test_a_byte_order_mark_a_numeric_id_and_nanoseconds_are_accepted():
    value = b"\xef\xbb\xbf" + event("cancelled", order_id=7, placed_at="2026-05-01T09:30:00.123456789Z")
    assert orders.parse(b"7", value).type == "cancelled"


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3
)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["placed", "address_changed", "cancelled"]),
    st.dictionaries(st.sampled_from(["amount", "address", "version", "placed_at", "order_id"]), anything),
)
def test_no_field_can_crash_the_job(kind, fields):
    try:
        parsed = orders.parse(b"a", event(kind, **{"amount": 1, "address": "x", "version": 1, **fields}))
    except orders.BadEvent as error:
        assert str(error).partition(":")[0] in fields
    else:
        assert orders.Order().after(parsed) != orders.Order()


@pytest.mark.parametrize("cancelled", [False, True])
def test_neither_order_nor_duplicates_change_the_outcome(cancelled):
    values = [placed("5"), *(event("address_changed", address=f"v{n}", version=n) for n in (1, 2))]
    events = [orders.parse(b"a", value) for value in values + [event("cancelled")] * cancelled]
    ends = {
        reduce(orders.Order.after, turn, orders.Order())
        for again in events
        for turn in itertools.permutations([*events, again])
    }
    assert ends == {orders.Order(500, "v2", 2, cancelled)}
    assert ends.pop().sales == (0 if cancelled else 500)


def test_an_id_placed_again_for_another_amount_is_refused():
    order = orders.Order().after(orders.parse(b"a", placed("5")))
    with pytest.raises(orders.BadEvent, match=r"already placed for 5\.00"):
        order.after(orders.parse(b"a", placed("6")))


def test_the_sample_would_catch_a_job_that_only_adds_and_subtracts():
    made, amounts, cents = sample.make(200), {}, 0
    for key, value in made.messages:
        if (key, value) not in sample.BROKEN:
            parsed = orders.parse(key, value)
            if parsed.type == "placed":
                cents += amounts.setdefault(key, parsed.cents)
            elif parsed.type == "cancelled":
                cents -= amounts.get(key, 0)
    assert orders.money(cents) != str(made.total)
