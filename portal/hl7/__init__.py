"""HL7 v2 over MLLP: orders, results and patients in, and signed reports out."""
