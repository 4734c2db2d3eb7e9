"""The reference entry. Fusion, decoding and tuning import no torch."""
