"""The neural models of SciHTC (Sadat and Caragea 2022), and a form of them with one shared trunk."""
