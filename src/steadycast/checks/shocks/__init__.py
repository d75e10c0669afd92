"""What happened in the data, and does it bear on the forecast?"""
