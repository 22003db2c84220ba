def spoil(monkeypatch, owner, method):
    """Make a method that fills `out` get the batch's last value wrong by one bit."""
    right = getattr(owner, method)

    def wrong(*arguments, **options):
        out = right(*arguments, **options)
        out.reshape(-1)[-1:].view("u1")[0] ^= 1
        return out

    monkeypatch.setattr(owner, method, wrong)
