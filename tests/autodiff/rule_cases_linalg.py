from rule_checks import Case

CODE = """
np.linalg.svd(x)
np.linalg.svd(t, full_matrices=False)
np.linalg.svd(t.mT, False)
np.linalg.svd(t, compute_uv=False)
np.linalg.svd(x, hermitian=True)
np.linalg.svd(t[..., :3], compute_uv=False, hermitian=True)
np.linalg.svdvals(t.T)
np.linalg.eigh(x)
np.linalg.eigh(t[..., 1:], UPLO="U")
np.linalg.eigvalsh(x)
np.linalg.qr(t)
np.linalg.qr(t.mT)
np.linalg.qr(x, mode="r")
np.linalg.cholesky(x + 8 * np.eye(3, dtype="f"))
np.linalg.cholesky(t[..., :3] + 8 * np.eye(3, dtype="f"), upper=True)
np.linalg.solve(x + 4 * np.eye(3, dtype="f"), t)
np.linalg.solve(t[..., :3] + 4 * np.eye(3, dtype="f"), v[:3])
np.linalg.solve(K, x)
np.linalg.inv(x + 4 * np.eye(3, dtype="f"))
np.linalg.det(x), np.linalg.det(t[..., :3])
np.linalg.slogdet(x)
np.linalg.slogdet(t[..., :3])
to.expm(t[..., :3])
"""
CASES = [Case(code) for code in CODE.strip().splitlines()]
