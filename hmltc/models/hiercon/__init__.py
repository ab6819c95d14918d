"""HierCon: Li, Li, Yavuz, Zha, Su and Yan, ICDM 2019. Equation numbers are that paper's."""
